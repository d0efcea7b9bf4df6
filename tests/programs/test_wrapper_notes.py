"""What is noted of a job's wrapper, and of the files that it will lack."""

import pytest

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.jobs.submit.launchers import write_launchers
from condor_dedicated.programs import notes
from condor_dedicated.util.platform import Platform

pytestmark = pytest.mark.unix


@pytest.fixture
def seen(tmp_path):
    write_launchers(tmp_path, Platform.UNIX)
    (tmp_path / "build").mkdir()
    for name in ("prog", "sim.py", "build/solver"):
        (tmp_path / name).write_text("#!/bin/sh\n")

    def seen(executable="openmpiscript", **texts):
        job = Ad(
            {name: quote(text) for name, text in dict(Cmd=executable, Iwd=str(tmp_path), **texts).items()}
        )
        return Ad(notes.notes_on([job], 60)[0])

    return seen


@pytest.mark.parametrize(
    ("arguments", "inputs", "absent"),
    [
        ("prog", "", "prog"),
        ("--verbose --mpi mpich ./prog sim.py", "sim.py", "./prog"),
        ("python3 sim.py", "", "sim.py"),
        ("build/solver", "build/solver", "build/solver"),
        ("prog", "prog", None),
        ("solver", "build/solver", None),
        ("solver", "build/", None),
        ("build/solver", "build", None),
        ("lmp -in prog", "", None),
        ("/opt/site/prog", "", None),
        ("prog", "https://example.org/prog?v=2", None),
        ("prog", "$$(Arch)/prog", None),
    ],
)
def test_a_program_that_stays_behind(seen, arguments, inputs, absent):
    assert seen(Arguments=arguments, TransferInput=inputs).string(notes.ABSENT_PROGRAM) == absent


def test_an_input_that_does_not_exist(seen):
    assert seen(TransferInput="prog, gone, build").string(notes.ABSENT_INPUT) == "gone"
    assert notes.ABSENT_INPUT not in seen(TransferInput="prog, osdf:///a/b, in.#pArAlLeLnOdE#")


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        (". $LIBEXEC/sshd.sh 0 2", "sshd"),
        ("hosts=$(mpdtrace)", "mpd"),
        ("$LIBEXEC/orted_launcher.sh &", "orted"),
        ("# unlike $LIBEXEC/sshd.sh", "other"),
    ],
)
def test_a_wrapper_is_known_by_what_it_uses(seen, tmp_path, line, kind):
    (tmp_path / "mp1script").write_text(f"#!/bin/sh\n{line}\n")
    assert seen("mp1script").string(notes.WRAPPER) == kind


def test_our_launcher_is_known_under_any_name(seen, tmp_path):
    (tmp_path / "openmpiscript").rename(tmp_path / "go")
    found = seen("go", Arguments="prog", UserLog="job.log")
    assert (found.string(notes.WRAPPER), found.boolean(notes.PLAIN_LOG)) == ("condor-dedicated", True)
    assert found.string(notes.ABSENT_PROGRAM) == "prog"
