"""The script, under PowerShell 7 on a Linux execute host. The tests share one pool."""

import json
import shutil

import pytest

from tests.automation import site
from tests.configure.on_host import QUICK_RESTART
from tests.lab import image
from tests.lab.pool import SCHEDULER

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("powershell")]
SCRIPT = f"{site.EXAMPLES}/powershell/Set-CondorDedicated.ps1"


@pytest.fixture(scope="module")
def pool():
    if not shutil.which("micromamba"):
        pytest.skip("PowerShell comes from conda-forge, which needs micromamba")
    binds = {"/opt/powershell": image.from_conda("powershell", "powershell")}
    with site.stock_pool(nodes=1, binds=binds) as pool:
        yield pool


def literal(text):
    return "'" + text.replace("'", "''") + "'"


def pwsh(host, commands):
    # Legacy passes arguments to programs as Windows PowerShell does.
    host.write("/root/call.ps1", f"$PSNativeCommandArgumentPassing = 'Legacy'\n{commands}\n")
    return host.attempt(
        """export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 NO_COLOR=1
        export POWERSHELL_TELEMETRY_OPTOUT=1 PATH=$PATH:/opt/powershell/bin
        pwsh -NoProfile -NonInteractive -File call.ps1""",
        timeout=600,
    )


def attempt(host, parameters):
    call = f"{SCRIPT} -Executable {literal(site.ODD_PROGRAM)} -Timeout {site.TIMEOUT} {parameters}"
    return pwsh(
        host,
        f"""try {{ {call} | ConvertTo-Json -Depth 5 | Set-Content report.json }}
        catch {{ [Console]::Error.WriteLine($_.Exception.Message); exit 1 }}""",
    )


def run(host, parameters):
    """The object that the script returns, and what it printed."""
    done = attempt(host, parameters)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(host.run("cat report.json")), done.stdout


def test_whatif_then_a_run_then_no_change(pool):
    host, parameters = pool.execs[0], f"-Scheduler {site.SCHEDD} -Group 'room 12' -Policy prefer"
    before = site.state(host)
    report, output = run(host, f"{parameters} -WhatIf")
    assert report["changed"]
    assert f'"write and reconfig" on target "{site.FRAGMENT}"' in output
    assert f"about the keyboard: {site.WAIVED}" in output
    assert site.state(host) == before

    report, output = run(host, parameters)
    assert site.WAIVED in output
    assert (report["changed"], report["applied"]) == (True, "reconfig")
    assert site.advertised(pool, "DedicatedScheduler ParallelSchedulingGroup") == {f"{SCHEDULER} room 12"}
    assert site.settings(host)["policy"] == "prefer"

    before = site.state(host)
    report, output = run(host, parameters)
    assert (report["changed"], report["applied"], output) == (False, "nothing", "")
    assert site.state(host) == before


def test_a_value_stays_text(pool):
    host = pool.execs[0]
    site.assert_refused_as_text(host, attempt(host, f"-Group {literal(site.ODD_NAME)}"))
    assert "does not match" in attempt(host, """-Group 'a" "--remove'""").stderr


def test_a_fragment_that_was_only_written_is_applied_by_the_next_run(pool):
    host = pool.execs[0]
    # The site's slot is of type 1, as init's are.
    pool.configure(exec=f"{QUICK_RESTART}use feature:PartitionableSlot\n")
    report, _ = run(host, "-Slots static -NoApply")
    assert (report["changed"], report["applied"]) == (True, "nothing")
    report, _ = run(host, "-Slots static")
    assert (report["changed"], report["applied"]) == (False, "restart")

    run(host, "-Remove -NoApply")
    assert not host.path(site.FRAGMENT).exists()
    report, _ = run(host, "-Remove")
    assert (report["changed"], report["applied"]) == (False, "restart")
    assert "Partitionable undefined" in site.advertised(pool, "SlotType DedicatedScheduler")


def test_zero_and_false_are_settings_too(pool):
    report, _ = run(pool.execs[0], "-Role execute,submit -UnusedClaimTimeout 0 -Fifo $false -NoApply -WhatIf")
    assert (report["settings"]["unused_claim_timeout"], report["settings"]["fifo"]) == (0, False)


def test_the_settings_of_every_role_are_passed_on(pool):
    flags = "-Role execute,submit,central-manager -KeepStart all -Turns $true -Timers keep -ReserveAfter 600"
    flags += " -Planner $true -MaxCores bob=8 -MaxTime 2 -DefaultTime 1"
    settings = run(pool.execs[0], f"{flags} -NoApply -WhatIf")[0]["settings"]
    assert [settings[name] for name in ("max_cores", "max_time", "default_time")] == [["bob=8"], 120, 60]
    assert [settings[name] for name in ("keep_start", "turns", "timers", "reserve_after")] == [
        "all",
        True,
        "keep",
        600,
    ]


def test_it_has_no_syntax_that_windows_powershell_lacks(pool):
    done = pwsh(
        pool.execs[0],
        f"""$tokens = $null
        $null = [Management.Automation.Language.Parser]::ParseFile('{SCRIPT}', [ref] $tokens, [ref] $null)
        $tokens.Kind""",
    )
    kinds = set(done.stdout.split())
    assert "Param" in kinds, done.stderr
    assert not {kind for kind in kinds if kind.startswith("Question") or kind in ("AndAnd", "OrOr", "Clean")}
    # Windows PowerShell reads a script without a byte-order mark in the ANSI code page.
    assert pool.execs[0].path(SCRIPT).read_bytes().isascii()
