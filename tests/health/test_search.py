"""The search for bad hosts and the verdict on bandwidth, on simulated pools."""

import math
import random

import pytest

from condor_dedicated.health.bandwidth import Links
from condor_dedicated.health.search import HostVerdict, Outcome, Search
from condor_dedicated.launcher.run.probe import rounds

# To whom a failed job points, given its hosts and the bad ones among them.
HINTS = {
    "right": lambda hosts, bad, dice: bad[:1],
    "none": lambda hosts, bad, dice: [],
    "node 0": lambda hosts, bad, dice: hosts[:1],
    "victims": lambda hosts, bad, dice: [host for host in hosts if host not in bad],
    "any": lambda hosts, bad, dice: dice.sample(hosts, dice.randrange(len(hosts))),
}


def named(size):
    return [f"n{number}" for number in range(size)]


def search(hosts, trial):
    """The search, each host's `ok`, and the jobs."""
    jobs = []
    found = Search(hosts, lambda some: jobs.append(some) or trial(list(some)))
    found.run()
    assert sorted(found.verdicts) == sorted(hosts)
    return found, {host: verdict.ok for host, verdict in found.verdicts.items()}, jobs


def failing(bad, hint="none", alone=True, dice=random):
    """Jobs with a bad host fail. Without `alone`, it passes a job of one node."""

    def trial(hosts):
        dice.shuffle(hosts)
        there = [host for host in hosts if host in bad]
        fails = there and (alone or len(hosts) > 1)
        return Outcome("it broke", HINTS[hint](hosts, there, dice)) if fails else Outcome()

    return trial


@pytest.mark.parametrize("size", [1, 2, 3, 1000])
def test_a_sound_pool_takes_one_job(size):
    found, oks, jobs = search(named(size), failing(()))
    assert (set(oks.values()), len(jobs), found.unexplained) == ({True}, 1, "")


@pytest.mark.parametrize("hint", HINTS)
def test_exactly_the_bad_hosts_are_named_in_few_jobs_whatever_the_jobs_point_to(hint):
    dice = random.Random(hint)
    for _ in range(300):
        hosts = named(dice.choice([3, 4, 5, 8, 17, 100, 1000]))
        bad = dice.sample(hosts, dice.randint(1, min(3, len(hosts) - 2)))
        found, oks, jobs = search(hosts, failing(bad, hint, dice.random() < 0.5, dice))
        assert (oks, found.unexplained) == ({host: host not in bad for host in hosts}, ""), (bad, jobs)
        assert len(jobs) <= len(bad) * (3 * math.log2(len(hosts)) + 4) + 4, (bad, jobs)


def test_a_job_that_points_to_the_bad_host_saves_the_search():
    assert len(search(named(1000), failing(["n617"], "right"))[2]) == 4


def test_one_partner_is_enough_for_a_host_that_cannot_start_a_node():
    def trial(hosts):
        return Outcome("no start", ["n1"], is_local=True) if "n1" in hosts else Outcome()

    assert search(named(3), trial)[2] == [named(3), ["n0", "n2"], ["n1", "n0"]]


@pytest.mark.parametrize(("size", "expected"), [(1, [False]), (2, [False, True])])
def test_a_host_that_fails_alone_needs_no_partner(size, expected):
    oks = search(named(size), failing(["n0"]))[1]
    assert [oks[host] for host in named(size)] == expected


@pytest.mark.parametrize("size", [2, 3, 1000])
def test_with_no_two_hosts_that_work_together_none_is_blamed_or_passed(size):
    found, oks, jobs = search(named(size), failing(named(size)[1:], "node 0", alone=False))
    assert (set(oks.values()), found.unexplained) == ({None}, "it broke")
    assert len(jobs) <= 14


def test_a_bad_path_between_two_hosts_is_laid_to_neither():
    def trial(hosts):
        return Outcome("no path", ["n0", "n4"]) if {"n0", "n4"} <= set(hosts) else Outcome()

    found, oks, _ = search(named(6), trial)
    assert (oks, found.unexplained) == ({**dict.fromkeys(named(6), True), "n0": None, "n4": None}, "no path")


def test_one_unlucky_job_blames_nobody():
    outcomes = iter([Outcome("a blip", ["n2"])])
    found, oks, _ = search(named(5), lambda hosts: next(outcomes, Outcome()))
    assert (set(oks.values()), found.failures, found.unexplained) == ({True}, ["a blip"], "")


def test_hosts_that_become_busy_at_any_time_are_never_blamed():
    dice = random.Random(1)
    for _ in range(500):
        hosts = named(dice.randint(2, 12))
        bad, busy, passed = dice.choice(hosts), set(), set()

        def trial(some, hosts=hosts, bad=bad, busy=busy, passed=passed):
            busy.update(host for host in hosts if dice.random() < 0.1)
            if taken := busy.intersection(some):
                return Outcome(settled=dict.fromkeys(taken, HostVerdict(None, "busy")))
            passed.update(() if bad in some else some)
            return failing([bad], "any", dice=dice)(some)

        oks = search(hosts, trial)[1]
        assert {host for host in hosts if oks[host] is False} <= {bad}
        assert {host for host in hosts if oks[host]} <= passed


def measured(hosts, rate):
    links = Links()
    for (step,), _ in rounds(len(hosts))[1:]:
        for node, receiver in enumerate(hosts):
            sender = hosts[(node + step) % len(hosts)]
            links.add(sender, receiver, rate(sender, receiver))
    return links


@pytest.mark.parametrize("slow_ends", [slice(0, 1), slice(1, 2), slice(0, 2)])
def test_slow_hosts_are_found_in_either_direction_and_their_partners_are_not(slow_ends):
    dice = random.Random(2)
    for _ in range(100):
        hosts = named(dice.choice([3, 4, 5, 6, 50, 1000]))
        slow = set(dice.sample(hosts, 1 if len(hosts) == 3 else 2))

        def rate(*ends, slow=slow):
            return (50 if slow.intersection(ends[slow_ends]) else 1000) * dice.uniform(0.3, 1)

        links = measured(hosts, rate)
        assert set(links.seem_slow(hosts)) == slow
        assert all(links.is_slow_itself(host, links.usual(hosts)) for host in slow)


def test_a_host_with_only_slow_partners_is_not_shown_to_be_slow_itself():
    hosts, slow = named(20), {"n1", "n10", "n19"}
    links = measured(hosts, lambda *ends: 10 if slow.intersection(ends) else 1000)
    assert set(links.seem_slow(hosts)) == {"n0", *slow}
    assert {host for host in hosts if links.is_slow_itself(host, 1000)} == slow
