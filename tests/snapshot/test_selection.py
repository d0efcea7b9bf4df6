"""What is asked for, of which hosts, and what is kept."""

from functools import partial

from condor_dedicated.classads.ad import quote
from condor_dedicated.classads.long_form import Attributes, parse_long
from condor_dedicated.diagnosis.registry import all_needs
from condor_dedicated.snapshot import secrets
from condor_dedicated.snapshot.attributes import EVERYTHING
from condor_dedicated.snapshot.live import daemon_config, projection
from tests.snapshot.samples import ad

OURS = '"DedicatedScheduler@submit"'


def host(name, **more):
    return ad(Machine=quote(name), MyAddress=quote(f"<{name}>"), **more)


needed = partial(projection.needed, needs=all_needs())
without_secrets = partial(secrets.without_secrets, needs=all_needs())


def test_the_projection_follows_references_and_resources():
    slot = ad(Start="A", A="MY.B > 1", Unused="C", MachineResources='"Cpus GPUs"', AvailableGPUs="{ GPUs_0 }")
    names = needed([slot], [ad(Requirements="Mine", Mine="TARGET.HasX")])
    assert {"a", "b", "hasx", "gpus_0"} <= names
    assert not {"unused", "c", "totalslotgpus", EVERYTHING} & names
    assert "totalslotgpus" in needed([slot, ad(PartitionableSlot="true")], [])
    assert EVERYTHING in needed([slot], [ad(Requirements='eval("Has" + Name)')])


def test_a_job_keeps_no_secret_or_needless_text():
    job = ad(
        Args='"--key 1"',
        Arguments="strcat(A, B)",
        Environment='"A=1"',
        PublicClaimIds='"<a>#1#2#..."',
        ScitokensFile='"/tmp/t"',
        Note='"private"',
        Project='"x"',
        RequestTokens="2",
        TransferInput='"https://me:pw@host/f?sig=1,a.txt"',
        HoldReason="\"Failed to execute '/a' with arguments --key 1: (errno=2: 'No such file')\"",
    )
    (kept,), missed = without_secrets([job], [ad(Start='TARGET.Project == "x"')])
    assert dict(kept) == {
        "project": '"x"',
        "requesttokens": "2",
        "transferinput": '"https://host/f,a.txt"',
        "holdreason": "\"Failed to execute '/a': (errno=2: 'No such file')\"",
    }
    assert not missed


def test_a_secret_that_matchmaking_reads_is_withheld_and_named():
    (kept,), missed = without_secrets([ad(SiteToken='"t"')], [ad(Start='SiteToken == "t"')])
    assert (dict(kept), missed) == ({}, {"sitetoken"})


def test_a_small_pool_is_asked_whole():
    slots = [host(f"n{number // 2}", DedicatedScheduler=OURS) for number in range(10)]
    daemons, total = daemon_config.startds(slots, ["submit"], all_needs())
    assert ([daemon.host for daemon in daemons], total) == (["n0", "n1", "n2", "n3", "n4"], 5)


def test_a_large_pool_is_sampled_by_policy_with_faulty_hosts_first():
    slots = [host(f"good{number}", DedicatedScheduler=OURS) for number in range(100)]
    slots += [host("desktop", DedicatedScheduler=OURS, Start="KeyboardIdle > 9")]
    slots += [host(f"plain{number}") for number in range(100)]
    slots += [host("wrong", DedicatedScheduler='"DedicatedScheduler@cm"')]
    daemons, total = daemon_config.startds(slots, ["submit"], all_needs())
    hosts = [daemon.host for daemon in daemons]
    assert (hosts[:4], len(hosts), total) == (
        ["wrong", "plain0", "desktop", "good0"],
        daemon_config.MOST_HOSTS,
        202,
    )
    assert all(name.startswith("plain") for name in hosts[4:])
    assert len({name[len("plain")] for name in hosts[4:]}) > 5


def test_a_unix_host_is_not_asked_for_what_matters_only_on_windows():
    slots = [host("a", OpSys='"LINUX"'), host("b", OpSys='"WINDOWS"'), host("c")]
    asked = {
        daemon.host: "CREDD_HOST" in daemon.names
        for daemon in daemon_config.startds(slots, ["submit"], all_needs())[0]
    }
    assert asked == {"a": False, "b": True, "c": True}


def test_the_formulas_lead_to_the_same_names_as_the_ads():
    attributes = Attributes()
    ads, _ = parse_long('Start = A\nA = "x" + B\nC = D\n\nStart = E > 1\nName = "F"\n', attributes)
    assert needed(attributes.formulas(), []) == needed(ads, []) >= {"a", "b", "e"}
