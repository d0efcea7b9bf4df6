"""Slots are judged by kind. That must come to the same as judging each by itself."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condor_dedicated.classads.comparisons import without_comparisons
from condor_dedicated.classads.engine import Question, is_true
from condor_dedicated.condor.engines import find_engine
from condor_dedicated.condor.tools import Tools
from condor_dedicated.diagnosis.matching.autocluster import AutoClusters, matches_ever, matches_now
from condor_dedicated.diagnosis.model.capacity import Capacity
from condor_dedicated.diagnosis.model.pool import Pool
from tests.support.snapshots import SCHEDD, ad, job, slot, snapshot

pytestmark = pytest.mark.unix

DOMAINS = ['"a"', '"A"', '"b"', '"c"', '"d"', '"\\141"', "Other", "1", None]
TERMS = st.sampled_from(
    [
        *("TARGET.FileSystemDomain == MY.FileSystemDomain", '"b" != TARGET.FileSystemDomain'),
        *('target.filesystemdomain =?= "A"', 'FileSystemDomain == "b"', 'TARGET.FileSystemDomain < "d"'),
        *('Machine != "h1.lab.test"', 'regexp("h[02]", Machine)', "TARGET.FileSystemDomain == TARGET.Other"),
        *("TARGET.Roomy", "Indirect", 'TARGET.FileSystemDomain == "a" == false'),
    ]
)
REQUIREMENTS = st.recursive(
    TERMS, lambda it: st.builds("!({} {} {})".format, it, st.sampled_from(["&&", "||"]), it), max_leaves=3
)
SLOTS = st.fixed_dictionaries(
    {
        "FileSystemDomain": st.sampled_from(DOMAINS),
        "Other": st.sampled_from(['"a"', '"c"']),
        "PartitionableSlot": st.booleans(),
        "Disk": st.sampled_from([500, 1024, 3000, 10**6, 10**7]),
        "TotalSlotMemory": st.sampled_from([4096, 8192]),
        "State": st.sampled_from(['"Unclaimed"', '"Unclaimed"', '"Drained"', '"Claimed"']),
        "ParallelSchedulingGroup": st.sampled_from([None, '"x"']),
    }
)


def pool_of(slots, requirements):
    proc = job(requirements=requirements, FileSystemDomain='"a"', Indirect='TARGET.FileSystemDomain == "c"')
    ads = [slot(f"h{n}", Cpus=4, Memory=4096, Roomy="Memory > 5000", **it) for n, it in enumerate(slots)]
    pool = Pool(snapshot(ads, [proc]), find_engine(Tools()))
    return pool, AutoClusters(pool).of(pool.jobs[0], proc)


@given(st.lists(SLOTS, min_size=1, max_size=12), REQUIREMENTS)
@settings(max_examples=60)
def test_each_slot_gets_the_answer_that_it_would_get_alone(slots, requirements):
    pool, shape = pool_of(slots, requirements)
    alone = pool.evaluate([Question(requirements, shape.requirements.ad, it.empty) for it in pool.slots])
    assert [not match.job_refuses for match in shape.matches] == list(map(is_true, alone))
    capacity = Capacity(pool, SCHEDD)
    for offers, accepts in ((capacity.empty, matches_ever), (capacity.now, matches_now)):
        room = Counter()
        for offer in offers.items:
            room[offer.slot.group] += shape.room_in(offer, accepts)
        assert shape.room(offers, accepts) == +room


def test_hosts_that_the_job_does_not_name_are_matched_once():
    slots = [{"FileSystemDomain": f'"{name}"'} for name in "abcdef"]
    _, shape = pool_of(slots, "TARGET.FileSystemDomain == MY.FileSystemDomain")
    assert len(set(shape.matches)) == 2


@pytest.mark.parametrize(
    "expression",
    [
        'Machine == "a" + 1',
        '!Machine == "a"',
        'MY.Machine == "a"',
        "Machine == MY.X",
        '[a = (Machine == "a")].a',
    ],
)
def test_only_a_whole_comparison_with_a_fixed_string_is_taken_out(expression):
    assert without_comparisons(expression, ad(X="strcat(Y)"), ["machine"]) == (expression, {})
