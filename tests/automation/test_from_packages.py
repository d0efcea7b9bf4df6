"""Each example installs from a file, on hosts with no program and no route out, and sets up all three roles.

LAB_PACKAGES=1 sh tests/run tests/automation/test_from_packages.py
"""

import json
import re
import zipfile
from contextlib import contextmanager

import pytest

from tests.automation import site
from tests.automation.test_powershell import SCRIPT, pwsh
from tests.lab import image
from tests.lab.host import wait_for
from tests.lab.pool import Pool
from tests.support import packages
from tests.support.packages import on_host

pytestmark = [pytest.mark.pool, pytest.mark.network]

# The first two have a daemon run the program.
SETTINGS = {"cm": {"reserve_after": 600}, "submit": {"turns": True}, "exec": {"scheduler": site.SCHEDD}}
ROLES = {"cm": "central-manager", "submit": "submit", "exec": "execute"}
KINDS = {"cm": "pyz", "submit": "deb", "exec1": "rpm", "exec2": "deb"}
FILES = "find /usr/*bin /usr/local/bin /opt/tools /var/cache -maxdepth 2 -name '*condor-dedicated*'"
# Debian's rpm knows of no installed package.
RPM = '#!/bin/sh\ncase $1 in --upgrade) set -- --nodeps "$@"; esac\nexec /usr/bin/rpm.real "$@"\n'


def role_of(host):
    return host.short.rstrip("12")


@contextmanager
def bare_pool(layers=(), binds=None):
    shown = {site.EXAMPLES: image.CHECKOUT / "docs/examples", packages.FOLDER: packages.built()}
    layers = [image.layer(name) for name in layers]
    with Pool(2, layers, {**shown, **(binds or {})}, default_timers=True) as pool:
        pool.each(packages.without_checkout, pool.hosts.values())
        if layers:
            pool.execs[0].run("mv /usr/bin/rpm /usr/bin/rpm.real")
            pool.execs[0].write("/usr/bin/rpm", RPM, 0o755)
        yield pool.start()


def state(host):
    return site.state(host) + host.run(f"{FILES} -printf '%p %i %C@\\n' || :")


def check(pool, changes):
    """`changes(host, dry)` runs the tool, and returns whether that reported a change."""
    hosts = list(pool.hosts.values())
    before = pool.each(state, hosts)
    assert pool.each(lambda host: changes(host, True), hosts) == [True] * 4
    assert pool.each(state, hosts) == before

    for host in reversed(hosts):
        assert changes(host, False)
        recorded = site.settings(host)
        assert f'["{ROLES[role_of(host)]}"]' in json.dumps(recorded)
        assert all(str(value) in str(recorded[name]) for name, value in SETTINGS[role_of(host)].items())

    before = pool.each(state, hosts)
    assert pool.each(lambda host: changes(host, False), hosts) == [False] * 4
    assert not changes(pool.execs[0], True)
    assert pool.each(state, hosts) == before


def check_pool_works(pool):
    site.assert_mpi_runs(pool)
    wait_for(lambda: pool.cm.attempt("pgrep -f 'planner --lo[g]'").returncode == 0, "the planner")


def check_upgrade(host, changes):
    """As if an older version were installed."""
    host.run("sed -i '/^Package: condor-dedicated$/,/^$/s/^Version: .*/Version: 0.0.1/' /var/lib/dpkg/status")
    before = site.state(host)
    assert changes(host, False)
    assert "0.0.1" not in host.run("dpkg-query -W condor-dedicated")
    assert site.state(host) == before


def test_ansible():
    def changes(host, dry):
        variables = {"package": on_host(KINDS[host.short]), "settings": SETTINGS[role_of(host)]}
        variables["timeout"] = site.TIMEOUT
        host.write("/root/vars.json", json.dumps({f"condor_dedicated_{k}": v for k, v in variables.items()}))
        group = f"condor_{ROLES[role_of(host)]}".replace("-", "_")
        local = "localhost ansible_connection=local ansible_python_interpreter=/usr/bin/python3"
        host.write("/root/hosts", f"[{group}]\n{local}\n")
        flags = f"-i hosts -e @vars.json {'--check --diff' * dry} {site.EXAMPLES}/ansible/site.yml"
        output = host.run(f"ANSIBLE_GATHERING=explicit ansible-playbook {flags}", timeout=900)
        return re.search(r"changed=(\d+)", output)[1] != "0"

    with bare_pool(["ansible-core", "rpm"]) as pool:
        check(pool, changes)
        check_pool_works(pool)
        check_upgrade(pool.execs[1], changes)


def test_puppet():
    def changes(host, dry):
        given = {"package": on_host(KINDS[host.short]), "timeout": site.TIMEOUT, **SETTINGS[role_of(host)]}
        parameters = ", ".join(f"{name} => {json.dumps(value)}" for name, value in given.items())
        host.write("/root/site.pp", f"class {{ 'condor_dedicated': {parameters} }}\n")
        options = f"--color=false --detailed-exitcodes --modulepath {site.EXAMPLES}/puppet {'--noop' * dry}"
        done = host.attempt(f"puppet apply {options} site.pp", timeout=900)
        assert done.returncode in (0, 2), done.stdout + done.stderr
        return done.returncode == 2 or "(noop)" in done.stdout

    with bare_pool(["puppet-agent", "rpm"]) as pool:
        check(pool, changes)
        check_pool_works(pool)
        check_upgrade(pool.execs[1], changes)


def test_powershell(tmp_path):
    """These hosts cannot start the .exe, so in a copy of the .zip the .pyz takes its place."""
    tmp_path.chmod(0o755)
    with zipfile.ZipFile(packages.package("zip")) as real, zipfile.ZipFile(tmp_path / "a.zip", "w") as copy:
        for member in real.infolist():
            content = real.read(member)
            if member.filename.endswith("/condor-dedicated.exe"):
                content, member.external_attr = packages.package("pyz").read_bytes(), 0o100755 << 16
            copy.writestr(member, content, zipfile.ZIP_STORED)
    folder = "/opt/tools/condor-dedicated"

    def attempt(host, parameters):
        call = f"{SCRIPT} -Timeout {site.TIMEOUT} {parameters} | ConvertTo-Json | Set-Content report.json"
        return pwsh(host, f"try {{ {call} }} catch {{ Write-Output $_.Exception.Message; exit 1 }}")

    def changes(host, dry):
        flags = {"cm": "-ReserveAfter 600", "submit": "-Turns $true", "exec": f"-Scheduler {site.SCHEDD}"}
        package = f"-Package /opt/copy/a.zip -InstallFolder {folder}"
        done = attempt(host, f"{package} {flags[role_of(host)]} {'-WhatIf' * dry}")
        assert done.returncode == 0, done.stdout + done.stderr
        report = json.loads(host.run("cat report.json"))
        return report["installed"] or report["changed"] or report["applied"] != "nothing"

    binds = {"/opt/powershell": image.from_conda("powershell", "powershell"), "/opt/copy": tmp_path}
    with bare_pool(binds=binds) as pool:
        check(pool, changes)
        pool.submit.run(f"ln -s {folder}/condor-dedicated.exe /usr/local/bin/condor-dedicated")
        check_pool_works(pool)

        host = pool.execs[0]
        host.run(f"echo 0.0.1 > {folder}/VERSION.txt; touch {folder}/lib/old.py")
        done = attempt(host, f"-Package {on_host('zip')} -InstallFolder {folder} -Executable /bin/false")
        assert "init failed" in done.stdout, done.stdout + done.stderr
        assert host.run(f"ls /opt/tools; head -c 2 {folder}/*.exe") == "condor-dedicated\nMZ"
        assert not host.path(f"{folder}/lib/old.py").exists()

        done = attempt(host, f"-Package {on_host('zip')} -InstallFolder /opt/tools")
        assert (done.returncode, "holds something else" in done.stdout) == (1, True)
        done = attempt(host, f"-Package {on_host('pyz')} -InstallFolder /opt/other")
        assert (done.returncode, "is not condor-dedicated's package" in done.stdout) == (1, True)
