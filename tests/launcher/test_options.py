import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.launcher.node.failure import Failure
from condor_dedicated.launcher.node.options import LARGEST_ARGUMENTS_FILE, Options, parse
from condor_dedicated.launcher.node.program import read_ldd
from condor_dedicated.launcher.run.local_node import ranks_and_threads
from condor_dedicated.launcher.shared.interface import FAILED

words = st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1)


def test_options_end_at_the_program():
    line = "--mpi=MPICH --ports 2000-2010 --mpiexec-option -a --mpiexec-option=b prog --timeout 5 --"
    assert parse(line.split(), {}) == Options(
        command=["prog", "--timeout", "5", "--"], mpi="mpich", ports=(2000, 2010), mpiexec_option=["-a", "b"]
    )


def test_mpiruns_options_may_stand_before_the_program():
    line = "--timeout 5 -np 4 --oversubscribe --mca btl tcp prog -n 2"
    assert parse(line.split(), {}) == Options(
        command=["prog", "-n", "2"], timeout=5, ranks=4, mpiexec_option=["--mca", "btl", "tcp"]
    )


def test_the_command_line_wins_over_the_environment():
    environment = {
        "CONDOR_MPIRUN_RANKS_PER_NODE": "3",
        "CONDOR_MPIRUN_TIMEOUT": "20",
        "CONDOR_MPIRUN_PREFIX": "",
        "CONDOR_MPIRUN_MPIEXEC_OPTION": "-x 'A=b c'",
    }
    assert parse(["--timeout", "5", "prog"], environment) == Options(
        command=["prog"], ranks_per_node=3, timeout=5, mpiexec_option=["-x", "A=b c"]
    )


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("", "no program"),
        ("--probe prog", "takes no program"),
        ("--ranks 4 prog", "no such option: '--ranks'"),
        ("-np 4 -hostfile hosts prog", "cannot follow -hostfile"),
        ("--timeout", "needs a value"),
        ("--timeout nan prog", "1 to 86400 seconds"),
        ("--ranks-per-node 0 prog", "whole number"),
        ("--ports 80-90 prog", "within 1024-65535"),
        ("--ports 3000-2000 prog", "LOW-HIGH"),
        ("--arguments-file nowhere.json", "cannot read the arguments in nowhere.json"),
    ],
)
def test_a_bad_command_line(line, complaint):
    with pytest.raises(Failure, match=complaint) as caught:
        parse(line.split(), {})
    assert caught.value.status == FAILED


@given(words)
def test_any_command_survives_an_arguments_file(tmp_path_factory, command):
    path = tmp_path_factory.getbasetemp() / "arguments.json"
    path.write_text(json.dumps(["--timeout", "9", "--", *command]))
    assert parse(["--arguments-file", str(path)], {}) == Options(
        command=command, timeout=9, mpiexec_option=[]
    )


@given(st.lists(st.sampled_from(["--", "--mpi", "--ports", "--probe", "--timeout=", "-", "1"]) | st.text()))
def test_any_command_line_is_read_or_refused(arguments):
    try:
        options = parse(arguments, {})
    except Failure as failure:
        assert str(failure)
    else:
        assert options.help or list(options.command) == arguments[len(arguments) - len(options.command) :]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_arguments_file_as_an_editor_saves_it(tmp_path, encoding):
    (tmp_path / "a").write_bytes('[\r\n"prog",\r\n"é"]\r\n'.encode(encoding))
    command = parse([], {"CONDOR_MPIRUN_ARGUMENTS_FILE": str(tmp_path / "a")}).command
    assert [os.fsencode(word) for word in command] == [b"prog", "é".encode()]


@pytest.mark.parametrize(
    "content",
    ["", "prog", '{"a": 1}', '["a", 1]', '["a\\u0000"]', "[" * 10**5, " " * LARGEST_ARGUMENTS_FILE + '["a"]'],
    ids=range(7),
)
def test_a_bad_arguments_file(tmp_path, content):
    (tmp_path / "a").write_text(content)
    with pytest.raises(Failure, match="cannot read the arguments"):
        parse(["--arguments-file", str(tmp_path / "a")], {})


@given(st.integers(1, 256), st.none() | st.integers(1, 256))
def test_unless_told_otherwise_the_cores_are_not_exceeded(cores, wanted):
    for options in (Options(ranks_per_node=wanted), Options(threads_per_rank=wanted)):
        ranks, threads = ranks_and_threads(cores, options)
        assert cores / 2 < ranks * threads <= max(cores, wanted or 0)


def test_reading_ldd():
    stdout = """\
\tlinux-vdso.so.1 (0x00007fe00a500000)
\tlibmpi.so.40 => /opt/my mpi/lib/libmpi.so.40 (0x00007f60d65fc000)
\tlibgone.so => not found
"""
    stderr = "./prog: /lib64/libc.so.6: version `GLIBC_2.34' not found (required by ./prog)\n"
    assert read_ldd([stdout, stderr]) == {
        "libmpi.so.40": "/opt/my mpi/lib/libmpi.so.40",
        "libgone.so": None,
        "libc.so.6 with GLIBC_2.34": None,
    }
