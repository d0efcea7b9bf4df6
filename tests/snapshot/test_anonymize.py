import re

import pytest

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.config import Setting
from condor_dedicated.condor.names import same_host
from condor_dedicated.snapshot.anonymize.rewrite import anonymized
from condor_dedicated.snapshot.model import Gap, HostConfig, Origin, Snapshot
from condor_dedicated.snapshot.saved.read import read_snapshot
from condor_dedicated.snapshot.saved.snapshot_file import to_text
from tests.snapshot.samples import CASES, DATA, ad, read_case

LAB_NAMES = re.compile(r"alice|bob|\blab\b|exec\d|\bsubmit\b|\bcm\b|192\.0\.2", re.IGNORECASE)


def slot(host, **more):
    return ad(Name=quote(f"slot1@{host}"), Machine=quote(host), **more)


@pytest.mark.parametrize("case", CASES)
def test_no_name_or_address_is_left(case):
    assert not LAB_NAMES.findall(to_text(anonymized(read_case(case))))


def test_no_name_is_left_of_a_live_snapshot():
    assert not LAB_NAMES.findall(
        to_text(anonymized(read_snapshot([str(DATA / "snapshots" / "version-1.json")])))
    )


def test_relations_between_names_are_kept():
    hosts = ["head.uni.edu", "HEAD.UNI.EDU", "Head.uni.edu", "heaD.uni.edu", "head", "head.other.org"]
    slots = [slot("n1.uni.edu", DedicatedScheduler=quote(f"DedicatedScheduler@{host}")) for host in hosts]
    slots.append(slot("n1.uni.edu", DedicatedScheduler='"DedicatedScheduler@full.host.name"'))
    after = anonymized(Snapshot(schedd="head.uni.edu", slots=tuple(slots)))
    *cased, short, other, placeholder = (
        it.string("DedicatedScheduler").partition("@")[2] for it in after.slots
    )
    assert len(set(cased)) == 4
    assert {name.lower() for name in cased} == {after.schedd} != {"head.uni.edu"}
    assert short == after.schedd.partition(".")[0]
    assert same_host(short, other) and not same_host(after.schedd, other)
    assert placeholder == "full.host.name"


def test_names_that_appear_only_in_passing_are_replaced():
    start = 'Owner == "carol" || "dave" =?= TARGET.Owner || stringListMember(Owner, "erin,frank")'
    job = ad(
        Requirements='TARGET.Machine != "gone"',
        Cmd=quote("C:\\Users\\nina\\nina_runs\\mpiexec.exe"),
        HoldReason=quote("no route to data.elsewhere.org or 2001:db8::7 from <[2001:db8::1]:9618?alias=gw>"),
    )
    gap = Gap("slots", "cannot reach hub.uni.edu at 198.51.100.7")
    after = anonymized(Snapshot(slots=(slot("n1.uni.edu", Start=start),), jobs=(job,), gaps=(gap,)))
    left = re.findall(r"carol|dave|erin|frank|gone|nina|elsewhere|db8|gw|hub|\buni\b|198\.51", to_text(after))
    assert not left
    assert after.jobs[0].string("Cmd").endswith("\\mpiexec.exe")


def test_a_host_named_like_a_word_that_matters_changes_nothing_else():
    daemons = Setting("DAEMON_LIST", "MASTER STARTD", "MASTER STARTD", "/etc/condor/condor_config")
    config = HostConfig("condor.uni.edu", Origin.DISK, {"DAEMON_LIST": daemons})
    slots = (
        slot("master.uni.edu", OpSys='"LINUX"'),
        slot("linux.uni.edu", Memory="1", Start="max({Memory})"),
    )
    after = anonymized(
        Snapshot(slots=slots, jobs=(ad(Owner='"max"'), ad(Owner='"memory"')), configs=(config,))
    )
    assert (after.slots[0]["OpSys"], after.slots[1]["Start"]) == ('"LINUX"', "max({Memory})")
    assert after.configs[0].settings == config.settings


def test_a_pattern_over_names_matches_the_same_hosts():
    slots = tuple(slot(f"{name}.uni.edu") for name in ("gpu1", "gpu2", "cpu1"))
    job = ad(Requirements=r'regexp("^GPU\\d\\.uni", TARGET.Machine, "i")')
    after = anonymized(Snapshot(slots=slots, jobs=(job,)))
    pattern = ad(A=re.search(r'"\^.*?\$"', after.jobs[0]["Requirements"])[0]).string("A")
    assert [bool(re.search(pattern, it.string("Machine"))) for it in after.slots] == [True, True, False]
    assert "gpu" not in to_text(after).lower()
    assert not after.partial


def test_an_expression_that_takes_a_name_apart_is_owned_up_to():
    job = ad(Requirements='substr(TARGET.Machine, 0, 3) == "gpu"')
    assert anonymized(Snapshot(slots=(slot("gpu1.uni.edu"),), jobs=(job,))).partial == {"slots"}


def test_paths_are_hidden_and_keep_their_shape():
    job = ad(
        Iwd=quote("/projects/fusion 2031/Top Secret Run"),
        Cmd=quote("/opt/acme/bin/mpirun"),
        Out=quote("tokamak.#pArAlLeLnOdE#"),
        Err=quote("/dev/null"),
        TransferInput=quote("plasma,mesh/torus.dat,https://files.uni.edu/größe/coil.tar"),
        Requirements='Cmd == "/opt/acme/bin/mpirun" && TransferInput != "plasma" && Memory/Cpus > 1',
        HoldReason=quote("reading /projects/fusion 2031/Top Secret Run/x: no torus.dat, nor D:\\wall\\tile."),
    )
    wrapper = Setting(
        "USER_JOB_WRAPPER", "/site/guard.sh", "$(LIBEXEC)/guard.sh", "/etc/condor/50-quux.config"
    )
    config = HostConfig("n1.uni.edu", Origin.DISK, {"USER_JOB_WRAPPER": wrapper})
    after = anonymized(Snapshot(jobs=(job,), configs=(config,)))
    words = (
        "project|fusion|2031|top|secret|acme|tokamak|plasma|mesh|torus|u00f6|coil|wall|tile|site|guard|quux"
    )
    assert not re.findall(words, to_text(after), re.IGNORECASE)
    (job,) = after.jobs
    assert re.fullmatch(r"/opt/path\d+/bin/mpirun", job.string("Cmd"))
    assert re.fullmatch(r"path\d+\.#pArAlLeLnOdE#", job.string("Out"))
    assert job.string("Err") == "/dev/null"
    assert job["Requirements"].startswith(f"Cmd == {job['Cmd']} ")
    assert job["Requirements"].endswith("Memory/Cpus > 1")
    assert job.string("Iwd") in job.string("HoldReason")
    assert re.fullmatch(r"\$\(LIBEXEC\)/path\d+\.sh", after.configs[0].settings["USER_JOB_WRAPPER"].raw)
