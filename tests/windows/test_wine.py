"""The installed wheel on Windows Python, with its output going to pipes."""

import json
import re

import pytest

from condor_dedicated import __version__
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.snapshot.model import Origin
from tests.lab import wine
from tests.support.snapshots import config

pytestmark = [pytest.mark.wine, pytest.mark.xdist_group("windows")]

PROGRAM = rf"{wine.PYTHON}\Scripts\condor-dedicated.exe"
KEY = r"HKLM\SOFTWARE\Condor"
INIT = (PROGRAM, "init", "--scheduler", "submit.lab.test")
LINE = b'\r\nDedicatedScheduler = "DedicatedScheduler@submit.lab.test"\r\n'


def printed(windows, *arguments, status=0):
    done = windows.attempt(PROGRAM, *arguments)
    assert (done.returncode, done.stderr) == (status, b"")
    return done.stdout.decode("cp1252")


def test_the_wheel_installs_without_the_bindings(windows):
    code = (
        "import sys, importlib.util as u; print(sys.platform, sys.stdout.encoding, u.find_spec('classad2'))"
    )
    assert windows.run("python", "-c", code) == "win32 cp1252 None\n"
    assert printed(windows, "--version") == f"condor-dedicated {__version__}\r\n"


@pytest.mark.parametrize(
    ("arguments", "status", "expected"),
    [
        ("--help", 0, "doctor"),
        ("doctor --demo", 2, "scheduler-name-mismatch"),
        ("status --demo", 2, "scheduler-name-mismatch"),
        ("explain", 0, "dll-not-transferred"),
        ("explain trailing-backslash", 0, r"EXECUTE = D:\execute"),
    ],
)
def test_output_survives_a_cp1252_pipe(windows, arguments, status, expected):
    text = printed(windows, *arguments.split(), status=status)
    assert expected in text
    assert not re.search(r"\x1b|\\u[0-9a-f]{4}|\r\r", text)


def test_text_outside_cp1252_is_escaped(windows):
    hold = 'ClusterId = 1\nProcId = 0\nJobUniverse = 11\nJobStatus = 5\nHoldReason = "caf\xe9 \u2713"\n'
    windows.write(r"C:\saved\jobs.txt", hold.encode("utf-16"))
    assert "caf\xe9 \\u2713" in printed(windows, "doctor", "--from", r"C:\saved", status=2)


def install(windows, folder, named=None):
    """What HTCondor's installer leaves, but for its programs. `named` is how it spells the folder."""
    windows.write(
        rf"{folder}\condor_config",
        f"RELEASE_DIR = {named or folder}\nLOCAL_DIR = $(RELEASE_DIR)\n"
        "LOCAL_CONFIG_FILE = $(LOCAL_DIR)\\condor_config.local\nREQUIRE_LOCAL_CONFIG_FILE = FALSE\n"
        "LOCAL_CONFIG_DIR = $(LOCAL_DIR)\\config\nDAEMON_LIST = MASTER STARTD\n",
    )
    windows.run("reg", "add", KEY, "/f", "/v", "CONDOR_CONFIG", "/d", rf"{named or folder}\condor_config")


def short_name(windows, folder):
    windows.write(rf"{folder}\condor_config", "")
    code = (
        "import ctypes, sys; name = ctypes.create_unicode_buffer(260)\n"
        "ctypes.windll.kernel32.GetShortPathNameW(sys.argv[1], name, 260); print(name.value)"
    )
    name = windows.run("python", "-c", code, folder).strip()
    assert "~" in name and " " not in name
    return name


@pytest.mark.parametrize(
    ("folder", "short"),
    [(r"C:\condor", False), (r"C:\Program Files\HT Condor", False), (r"C:\Program Files\Batch System", True)],
)
def test_init_finds_the_configuration_through_the_registry(windows, folder, short):
    install(windows, folder, short_name(windows, folder) if short else None)
    fragment = windows.path(rf"{folder}\config\80-dedicated.config")
    assert not fragment.parent.exists()

    first, second = (json.loads(windows.run(*INIT, "--format", "json")) for _ in range(2))
    assert (first["changed"], second["changed"]) == (True, False)
    assert first["path"].endswith(r"\config\80-dedicated.config")
    content = fragment.read_bytes()
    assert LINE in content and content.isascii() and content.count(b"\n") == content.count(b"\r\n")
    assert list(fragment.parent.iterdir()) == [fragment]

    windows.run(PROGRAM, "init", "--remove")
    assert not fragment.exists()


def test_condor_config_comes_before_the_registry(windows):
    install(windows, r"C:\named")
    install(windows, r"C:\registered")
    windows.run(*INIT, env={"CONDOR_CONFIG": r"C:\named\condor_config"})
    assert LINE in windows.path(r"C:\named\config\80-dedicated.config").read_bytes()
    assert not windows.path(r"C:\registered\config").exists()


def test_init_notices_condor_config_local(windows):
    install(windows, r"C:\Program Files\overridden")
    windows.write(r"C:\Program Files\overridden\condor_config.local", '# Old\nDedicatedScheduler = "other"\n')
    done = windows.attempt(*INIT)
    assert rb"C:\Program Files\overridden\condor_config.local, line 2" in done.stdout + done.stderr


def test_init_asks_for_an_elevated_prompt(windows):
    windows.host.run("useradd -m student")
    student = wine.Windows(windows.host, "student")
    install(windows, r"Z:\srv\locked")
    done = student.attempt(*INIT, env={"CONDOR_CONFIG": r"Z:\srv\locked\condor_config"})
    assert done.returncode == 1
    assert b"elevated prompt" in done.stderr
    assert not windows.path(r"Z:\srv\locked\config").exists()


def test_init_prints_the_firewall_command(windows):
    install(windows, r"C:\firewall")
    said = windows.run(*INIT, "--port-range", "50000-50100")
    assert re.search(r"netsh advfirewall firewall add rule .* localport=50000-50100", said)


def typed(windows, *commands):
    """What these commands print when they are typed at cmd's prompt."""
    windows.write(r"C:\typed.txt", "".join(f"{command.run}\n" for command in commands) + "exit\n")
    return windows.run("cmd", "/c", r"cmd /q /k < C:\typed.txt")


def windows_host(**settings):
    return Host(
        "pc", configs={Origin.DISK: config("pc", Origin.DISK, r"C:\condor\condor_config", **settings)}
    )


def test_a_fix_reaches_its_program_word_for_word(windows):
    words = [
        'Requirements=(OpSys == "WINDOWS") && (Memory >= 2 || Disk < 3)',
        'member(Name, {"slot1@a & b"})',
        "C:\\Program Files\\condor\\",
        r"back\"slash",
        "%PATH%",
        '(A % 2 == 0) && B == "100% x"',
        "a^b",
        "@at,comma;semi=equals",
        "",
    ]
    windows.write(r"C:\words.py", "import json, sys; json.dump(sys.argv[1:], open('words.json', 'w'))")
    typed(windows, fixes.command(windows_host(OPSYS="WINDOWS"), "python", r"C:\words.py", *words))
    assert json.loads(windows.path(r"C:\words.json").read_text()) == words


def test_a_fix_adds_a_daemon_where_the_installer_made_no_folder(windows):
    host = windows_host(LOCAL_CONFIG_DIR=r"C:\Program Files (x86)\R&D\config")
    typed(windows, fixes.add_daemon(host, "NEGOTIATOR"), fixes.add_daemon(host, "STARTD"))
    for daemon in ("NEGOTIATOR", "STARTD"):
        written = windows.path(rf"C:\Program Files (x86)\R&D\config\85-{daemon.lower()}.config").read_bytes()
        assert written.strip() == f"DAEMON_LIST = $(DAEMON_LIST) {daemon}".encode()


def test_the_tests_that_need_no_pool_pass(windows):
    windows.host.run(
        "mkdir /srv/checkout; cd /opt/checkout; "
        "cp -r condor_dedicated config_templates wrappers tests docs README.md pyproject.toml /srv/checkout"
    )
    said = windows.run(
        "python", "-m", "pytest", "-q", cwd=r"Z:\srv\checkout", env={"CI": "true"}, timeout=1200
    )
    assert int(re.search(r"(\d+) passed", said)[1]) > 300
