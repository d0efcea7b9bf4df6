"""Submit files that go wrong: what doctor says, and that HTCondor does so, on both releases."""

import pytest

from condor_dedicated import diagnose
from tests.lab.host import wait_for
from tests.lab.pool import DEDICATED, STATIC, Pool, parallel
from tests.support.corpus import CORPUS

SENT = CORPUS.parent / "sent"
RELEASES = [
    pytest.param(suite, marks=[pytest.mark.pool, pytest.mark.xdist_group(f"submit-checks-{suite}")])
    for suite in ("trixie", "forky")
]
# It stands in for Apptainer, and shows only whether the starter calls it.
RUNTIME = """#!/bin/sh
case "$*" in --version*) echo apptainer version 1.3.0;; *exit_37*) exit 37;; *) echo boxed;; esac
"""
NODES = "SINGULARITY = /usr/local/bin/box\nSINGULARITY_JOB = TARGET.Boxed =?= true\n"
USES_SSHD = '#!/bin/sh\n. "$(condor_config_val LIBEXEC)/sshd.sh" "$_CONDOR_PROCNO" "$_CONDOR_NPROCS"\n'
ONE_NODE = "output = out\narguments = bare\nexecutable = /bin/echo\n"


@pytest.mark.unix
def test_no_false_alarm_about_what_may_be_our_launcher():
    report = diagnose(saved=SENT / "launcher-false-alarm")
    assert "output-may-truncate" not in [finding.id for finding in report.findings]


@pytest.fixture(scope="module", params=RELEASES)
def pool(request):
    with Pool(suite=request.param) as pool:
        for host in pool.execs:
            host.write("/usr/local/bin/box", RUNTIME, 0o755)
        pool.configure(exec=DEDICATED + STATIC + NODES, submit="SUBMIT_PREVENT_MULTI_QUEUE = false\n").start()
        for path in (SENT / "submit-files").iterdir():
            text = path.read_text().replace("example.org", "lab.test")
            pool.submit.write(f"/home/alice/{path.name}", text, 0o755)
        pool.submit.write("/home/alice/sshd-wrapper", USES_SSHD, 0o755)
        pool.submit.run("condor-dedicated wrappers .; cp /bin/true prog; touch p.py", "alice")
        wait_for(lambda: len(pool.status("-af Name")) == 8 and pool.status("-negotiator -af Name"), "all ads")
        yield pool


def warnings(pool, file="job.sub", text=None):
    if text:
        pool.submit.write(f"/home/alice/{file}", text)
    report = pool.doctor(f"--submit-file {file} --timeout 60")
    assert not [gap for gap in report["not_checked"] if "bug" in gap["why"]]
    return {it["id"]: it for it in report["findings"] if it["severity"] == "warning"}


def output_of(pool, text, name="out"):
    cluster = pool.queue(text)
    wait_for(lambda: pool.job_status(cluster) is None, f"job {cluster} to end", 180)
    return pool.submit.run(f"cat {name}; rm {name}", "alice")


def test_misspelt_lines_are_named(pool):
    found = warnings(pool, "misspelt.sub")
    assert set(found) == {"submit-warning", "file-not-transferred"}
    evidence = " ".join(found["submit-warning"]["evidence"])
    for name in ("should_transfer_file", "transfer_input_file"):
        assert f"'{name} = " in evidence and f"Did you mean {name}s?" in evidence
    mended = (SENT / "submit-files" / "misspelt.sub").read_text().replace("_file =", "_files =")
    assert not warnings(pool, text=mended)


def test_an_input_that_does_not_exist(pool):
    assert "file-not-transferred" in warnings(pool, text=parallel("transfer_input_files = gone"))


def test_wait_for_all_comes_with_its_warning(pool):
    assert "would never end" in warnings(pool, "workers-never-exit.sub")["output-may-truncate"]["fix"]["text"]


def test_a_list_makes_one_job(pool):
    assert set(warnings(pool, "queue-in.sub")) == {"queue-makes-one-job"}


def test_procs_start_in_each_others_slots(pool):
    assert set(warnings(pool, "two-queues.sub")) == {"nodes-misplaced", "submit-warning"}
    text = pool.submit.run("cat two-queues.sub", "alice")
    assert output_of(pool, text, "out.0") == "exec2.lab.test\n"


def test_two_clusters_are_two_jobs(pool):
    """Another executable starts another cluster in 23.9, and no longer in 25.14."""
    pool.submit.write("/home/alice/job.sub", parallel(nodes=5) + "executable = /bin/true\nqueue\n")
    jobs = [
        (job["nodes"], job["verdict"]) for job in pool.doctor("--submit-file job.sub --timeout 60")["jobs"]
    ]
    assert jobs == ([(5, "starting"), (5, "waiting")] if pool.suite == "trixie" else [(10, "blocked")])


def test_a_wrapper_that_needs_sshd(pool):
    text = parallel(ONE_NODE + "executable = sshd-wrapper", nodes=1)
    evidence = " ".join(warnings(pool, text=text)["wrapper-cannot-start"]["evidence"])
    assert "CONDOR_SSHD" in evidence and "DSA" in evidence
    assert "are not configured" in output_of(pool, text)
    assert pool.execs[0].attempt("ssh-keygen -t dsa -N '' -f key").returncode


@pytest.mark.parametrize(
    ("line", "ran"), [("", "bare"), ("+WantSIF = true", "boxed"), ("+Boxed = true", "boxed")]
)
def test_the_container_is_called_ignored_only_where_it_is(pool, line, ran):
    text = parallel(f'{ONE_NODE}+ContainerImage = "/image"\n{line}', nodes=1)
    assert ("container-ignored" in warnings(pool, text=text)) == (ran == "bare")
    assert output_of(pool, text) == f"{ran}\n"


def refused(pool, user, why):
    """The script that doctor gives the administrator, once it is certain that condor_submit is refused."""
    pool.submit.write(f"{'/root' if user == 'root' else f'/home/{user}'}/job.sub", parallel())
    report = pool.doctor("--submit-file job.sub --timeout 60", user=user)
    assert pool.submit.attempt("condor_submit job.sub", user).returncode
    assert report["jobs"][0]["cause"] == "submit-refused"
    assert why in report["jobs"][0]["reason"]
    return "; ".join(command["run"] for command in report["findings"][0]["fix"]["commands"])


def test_users_whom_the_schedd_refuses(pool):
    def reconfigured(line):
        pool.submit.write("/etc/condor/config.d/60-users.config", f"{line}\n")
        pool.submit.run("condor_reconfig -schedd")
        name, _, value = line.partition(" = ")
        wait_for(
            lambda: pool.submit.attempt(f"condor_config_val -schedd {name}").stdout.strip() == value, line
        )

    def after(script):
        """Whether bob can submit once the administrator has run it."""
        pool.submit.run(f"export _condor_SEC_CLIENT_AUTHENTICATION_METHODS=FS; {script}")
        # After a refusal, a 23.9 schedd may give the next submission the same error.
        done = pool.submit.attempt("condor_submit job.sub || condor_submit job.sub", "bob")
        pool.submit.attempt("condor_rm bob", "bob")
        return done.returncode == 0

    refused(pool, "root", "from root")
    assert pool.submit.attempt("condor-dedicated selftest").returncode == 3
    reconfigured("ALLOW_SUBMIT_FROM_KNOWN_USERS_ONLY = true")
    assert after(refused(pool, "bob", "users that it knows")) == (pool.suite != "trixie")
    reconfigured("ALLOW_SUBMIT_FROM_KNOWN_USERS_ONLY = false")
    assert after("true")
    assert not after("condor_qusers -disable bob")
    assert after(refused(pool, "bob", "disabled"))
    reconfigured("DENY_WRITE = bob@*")
    refused(pool, "bob", "does not let you")


# Late reads Name: most of the schedd's own ad is missing for some seconds after a reconfig.
REQUIREMENTS = """
SUBMIT_REQUIREMENT_NAMES = Small, Tidy, Broken, Late
SUBMIT_REQUIREMENT_Small = JobUniverse != 11 || JOB.MaxHosts <= 4
SUBMIT_REQUIREMENT_Small_REASON = strcat("at most 4 nodes for ", Owner)
SUBMIT_REQUIREMENT_Tidy = Project != "x"
SUBMIT_REQUIREMENT_Tidy_IS_WARNING = true
SUBMIT_REQUIREMENT_Broken = 1 +
SUBMIT_REQUIREMENT_Late = Project != "late" || size(SCHEDD.Name) > 0
"""


def test_the_schedds_submit_requirements(pool):
    def tried(extra, nodes=2):
        """What doctor says of the file, and what the schedd then does."""
        pool.submit.write("/home/alice/job.sub", parallel(extra, nodes))
        report = pool.doctor("--submit-file job.sub --timeout 60")
        done = pool.submit.attempt("condor_submit hold=true job.sub", "alice")
        said = " ".join(line for it in report["findings"] if "submit-" in it["id"] for line in it["evidence"])
        return report["jobs"][0]["verdict"], said, done.returncode == 0, done.stderr

    pool.submit.write("/etc/condor/config.d/61-requirements.config", REQUIREMENTS)
    pool.submit.run("condor_reconfig -schedd")
    asked = "condor_config_val -schedd SUBMIT_REQUIREMENT_NAMES"
    wait_for(lambda: "Small" in pool.submit.attempt(asked).stdout, "the requirements")
    try:
        verdict, said, taken, warned = tried('+Project = "x"')
        assert verdict != "blocked" and taken and "TIDY" in said and "Tidy" in warned
        verdict, said, taken, _ = tried('+Project = "late"')
        assert (verdict, said, taken) == ("unknown", "", True)
        verdict, said, taken, complaint = tried('+Project = "a"', nodes=5)
        assert (verdict, taken) == ("blocked", False)
        assert "at most 4 nodes for alice" in said and "at most 4 nodes for alice" in complaint
        verdict, said, taken, _ = tried("")  # undefined is more than a warning
        assert (verdict, taken) == ("blocked", False) and "TIDY" in said
    finally:
        pool.submit.run("rm /etc/condor/config.d/61-requirements.config; condor_reconfig -schedd")
        pool.submit.attempt("condor_rm alice", "alice")
