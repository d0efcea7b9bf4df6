"""The Debian root that every test host shares, built once and cached.

The suite trixie gives HTCondor 23.9, and forky gives 25.14. LAB_SUITE is for the tests that name none.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

SUITE = os.environ.get("LAB_SUITE", "trixie")
SUITES = ("trixie", "forky")
CACHE = Path(os.environ.get("LAB_HOME", Path.home() / ".cache/condor-dedicated-tests"))
CHECKOUT = Path(__file__).resolve().parents[2]
PACKAGES = (
    "condor openmpi-bin libopenmpi-dev mpich libmpich-dev gcc libc6-dev iproute2 procps python3 hostname"
)


def shell(script):
    done = subprocess.run(
        ["sh", "-ec", script],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"},
    )
    if done.returncode:
        raise RuntimeError(f"{script}\n{done.stdout[-4000:]}")
    return done.stdout


def obstacle():
    """Why no pool can run on this machine, or None."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return "a real pool needs root on Linux"
    if not shutil.which("apt-get") and not (shutil.which("debootstrap") and shutil.which("ip")):
        return "a real pool needs debootstrap and iproute2"
    if subprocess.run(["unshare", "-nuimpf", "true"], capture_output=True).returncode:
        return "a real pool needs namespaces, which this machine or container refuses"
    return None


@contextmanager
def _lock(name):
    import fcntl  # not on Windows, where this module is imported but no pool runs

    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cached(name, build):
    """The folder that `build(folder)` fills. It is built once, however many test processes ask."""
    folder, finished = CACHE / name, CACHE / f"{name}.done"
    with _lock(name):
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            finished.touch()
    return folder


def _install(mount, root, packages):
    shell(f"""unshare -m sh -ec '{mount}
        mount -t proc proc {root}/proc; mount --rbind /dev {root}/dev
        chroot {root} apt-get update -qq
        chroot {root} apt-get install -y -qq -o Dpkg::Options::=--force-unsafe-io \\
            --no-install-recommends {packages}
        chroot {root} apt-get clean'""")


def _bootstrap(suite, root):
    # Every suite bootstraps with sid's script, which an older debootstrap has too.
    shell(f"""
        debootstrap --variant=minbase {suite} {root} "" sid
        printf '#!/bin/sh\\nexit 101\\n' > {root}/usr/sbin/policy-rc.d; chmod +x {root}/usr/sbin/policy-rc.d
        if command -v apt-config; then
            apt-config dump Acquire::Check-Valid-Until Acquire::Check-Date > {root}/etc/apt/apt.conf.d/90host
        fi
    """)
    _install("", root, PACKAGES)


def provide(programs, packages):
    """Install Debian `packages` on this machine, if it lacks one of `programs`. Only one apt may run."""
    with _lock("apt"):
        if not all(map(shutil.which, programs.split())):
            shell(f"""
                apt-get update -qq
                apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=600 \\
                    -o Dpkg::Options::=--force-unsafe-io {packages}
            """)


def base(suite=SUITE):
    provide("debootstrap ip", "debootstrap iproute2 debian-archive-keyring")
    return cached(suite, partial(_bootstrap, suite))


def _digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def layer(packages, suite=SUITE):
    """An overlay layer that adds Debian `packages` to the base, for `Pool(layers=...)`."""

    def build(folder):
        for part in ("upper", "work", "root"):
            (folder / part).mkdir()
        options = f"lowerdir={base(suite)},upperdir={folder}/upper,workdir={folder}/work"
        _install(f"mount -t overlay overlay -o {options} {folder}/root", folder / "root", packages)

    return cached(f"{suite}-{packages.split()[0]}-{_digest(packages)}", build) / "upper"


def from_conda(name, packages):
    """A folder of conda-forge's `packages`, made to be shown at /opt/NAME by `Pool(binds=...)`."""

    def build(folder):
        shell(f"""
            umask 022
            micromamba create -y -q --always-copy -c conda-forge -r {folder}/root -p {folder}/prefix \\
                --relocate-prefix /opt/{name} {packages}
            rm -rf {folder}/root
        """)

    return cached(f"conda-{name}", build) / "prefix"


@cache
def compiled_package(suite=SUITE):
    """The package's folder, with bytecode for the Python inside the root, which sees it read-only."""
    package = CHECKOUT / "condor_dedicated"
    compile_it = f"chroot {base(suite)} python3 -m compileall -q -d /opt/checkout/condor_dedicated /mnt"
    shell(f"""umask 022; unshare -m sh -ec 'mount --bind "{package}" {base(suite)}/mnt; {compile_it}'""")
    return package


def dependencies(suite=SUITE):
    """This package's dependencies, for the Python inside the root."""
    from importlib.metadata import requires

    return from_pypi(
        [line.split(";")[0] for line in requires("condor-dedicated") if "extra ==" not in line], suite
    )


def from_pypi(wanted, suite=SUITE, without_wheels=""):
    """A folder of packages for the Python inside the root. `without_wheels` are those of plain Python."""

    def build(folder):
        version = (base(suite) / "usr/bin/python3").resolve().name.removeprefix("python")
        platforms = " ".join(f"--platform manylinux_2_{n}_{os.uname().machine}" for n in (17, 28, 34))
        names, pip = " ".join(f"'{name}'" for name in wanted), f"{sys.executable} -m pip"
        shell(f"""
            umask 022; chmod 755 {folder}; mkdir {folder}/.wheels
            for name in {without_wheels}; do {pip} wheel -q --no-deps -w {folder}/.wheels $name; done
            {pip} install -q --no-compile --target {folder} --only-binary :all: -f {folder}/.wheels \\
                --python-version {version} {platforms} {names}
            unshare -m sh -ec 'mount --bind {folder} {base(suite)}/mnt
                chroot {base(suite)} python3 -m compileall -q /mnt'
        """)

    return cached(f"{suite}-python-{_digest(str(wanted))}", build)
