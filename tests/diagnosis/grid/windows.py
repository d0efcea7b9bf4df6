from condor_dedicated.classads.ad import quote
from condor_dedicated.snapshot.model import ConfigFile, Origin
from tests.diagnosis.grid import Case
from tests.support.snapshots import NOW, config, job, slot, snapshot

LOCAL = r"C:\condor\condor_config.local"
FOR_WINDOWS, FOR_LINUX = 'OpSys == "WINDOWS"', 'TARGET.OpSys == "LINUX"'
CREDD = '"credd.lab.test"'
DESKTOP = dict(Start="KeyboardIdle > 900", KeyboardIdle=1000, DaemonStartTime=NOW - 10**6)


def pc(host="exec1", number=1, **sources):
    return slot(host, number, OpSys='"WINDOWS"', **sources)


def lab(*jobs, settings=None, **sources):
    """Two Windows hosts, with the same `settings` on each."""
    hosts = ("exec1", "exec2")
    configs = [] if settings is None else [config(host, file=LOCAL, **settings) for host in hosts]
    return lambda: snapshot([pc(host, **sources) for host in hosts], jobs, configs)


def mixed(*jobs):
    return lambda: snapshot([pc("exec1"), pc("exec2"), slot("exec3"), slot("exec4")], jobs)


def unix(*jobs, **settings):
    return lambda: snapshot(jobs=jobs, configs=[config(**settings)])


def with_file(*faults, read=True, error=None):
    files = [ConfigFile(LOCAL, read, faults=faults)]
    return lambda: snapshot([pc()], configs=[config(origin=Origin.DISK, files=files, error=error)])


def program(name, kind, requirements="true", **sources):
    return job(requirements=requirements, Cmd=quote(name), SeenExecutableKind=kind and quote(kind), **sources)


def launched(kind):
    return program("condor_mpirun.cmd", "batch", SeenProgram='"a.exe"', SeenProgramKind=quote(kind))


def lacking(dlls="libgfortran-5.dll<a.exe", **sources):
    return program("a.exe", "pe", SeenAbsentDlls=quote(dlls), **sources)


def msmpi(**sources):
    return program("a.exe", "pe", **{"SeenMpi": '"msmpi"', **sources})


OWNER = dict(RunAsOwner="true")
NEEDS_CREDD = job(requirements=f"TARGET.LocalCredd =?= {CREDD}", **OWNER)
ONE_ACCOUNT = dict(SLOT1_USER=r"LAB\mpi")
IF_NEEDED = dict(ShouldTransferFiles='"IF_NEEDED"', FileSystemDomain='"lab.test"')
SSHD = dict(CONDOR_SSHD="/usr/sbin/sshd")

CASES = [
    Case("unix-setting-on-windows", lab(settings=SSHD), unix(**SSHD)),
    Case(
        "unix-setting-on-windows",
        lab(settings=dict(EXECUTE="/var/lib/condor/execute")),
        lab(settings=dict(EXECUTE="C:/var/execute", LOCAL_CONFIG_DIR="//files/etc/condor")),
    ),
    Case(
        "unix-setting-on-windows",
        lab(settings=dict(OPENMPI_INSTALL_PATH="/usr/lib64/openmpi")),
        lambda: snapshot([pc()], configs=[config(file=None, OPENMPI_INSTALL_PATH="/usr/lib64/openmpi")]),
    ),
    Case("config-encoding", with_file("utf-16"), with_file("utf-16", read=False)),
    Case("config-encoding", with_file("utf-16"), with_file("utf-16", error="Configuration Error Line 0")),
    Case("config-error", with_file("bom", error="Configuration Error Line 1"), with_file("bom", read=False)),
    Case("trailing-backslash", with_file("trailing-backslash"), with_file("trailing-backslash", read=False)),
    Case(
        "trailing-backslash",
        lab(settings=dict(EXECUTE=r"D:\executeSTART = True")),
        lab(settings=dict(LOCAL_CONFIG_FILE=r"C:\condor\bin\fetch.exe --site=lab |")),
    ),
    Case("wrong-platform-program", lab(program("wrf.exe", "elf")), unix(program("wrf.exe", "elf"))),
    Case("wrong-platform-program", lab(program("run.sh", "script")), lab(program("run.py", "script"))),
    Case("wrong-platform-program", lab(program("mp2script", None)), lab(program("mp2script.bat", None))),
    Case("wrong-platform-program", lab(program("run.ps1", "other")), lab(program("run.cmd", "batch"))),
    Case("wrong-platform-program", lab(launched("elf")), lab(launched("pe"))),
    Case("wrong-platform-program", unix(program("job.cmd", "batch")), unix(program("job.cmd", "script"))),
    Case(
        "wrong-platform-program",
        mixed(program("a.exe", "pe", FOR_LINUX)),
        mixed(program("a.exe", "pe", FOR_WINDOWS)),
    ),
    Case("opsys-by-default", lab(job(requirements=FOR_LINUX)), mixed(job(requirements=FOR_LINUX))),
    Case("opsys-by-default", lab(job(requirements=FOR_LINUX)), lab(job(requirements='OpSys == "LINUX"'))),
    Case(
        "opsys-by-default",
        unix(
            job(requirements=f"TARGET.{FOR_WINDOWS}", CondorPlatform='"$CondorPlatform: x86_64_Windows10 $"')
        ),
        unix(job(requirements=f"TARGET.{FOR_WINDOWS}")),
    ),
    Case("dll-not-transferred", lab(lacking()), lab(lacking(""))),
    Case(
        "dll-not-transferred",
        lab(lacking(**IF_NEEDED)),
        lab(lacking(**IF_NEEDED), FileSystemDomain='"lab.test"'),
    ),
    Case("run-as-owner-no-credd", lab(job(**OWNER)), unix(job(**OWNER))),
    Case("run-as-owner-no-credd", lab(NEEDS_CREDD), lab(NEEDS_CREDD, LocalCredd=CREDD)),
    Case(
        "run-as-owner-no-credd",
        lambda: snapshot([pc(LocalCredd=CREDD), pc("exec2")], [job(nodes=1, **OWNER)]),
        lambda: snapshot([pc(LocalCredd=CREDD), pc("exec2")], [NEEDS_CREDD]),
    ),
    Case("run-as-owner-no-domain", lab(job(**OWNER)), lab(job(**OWNER, CondorPlatform='"x86_64_Windows10"'))),
    Case("run-as-owner-no-domain", lab(job(**OWNER)), lab(job(**OWNER), settings={})),
    Case(
        "run-as-owner-no-domain",
        lab(job(**OWNER, NTDomain='"LAB"', OsUser='"alice"')),
        lab(job(**OWNER, NTDomain='"LAB"')),
    ),
    Case("msmpi-no-shared-account", lab(msmpi(), settings={}), lab(msmpi(), settings=ONE_ACCOUNT)),
    Case("msmpi-no-shared-account", lab(msmpi(), settings={}), lab(msmpi(SeenMpi='"mpich2"'), settings={})),
    Case(
        "msmpi-no-shared-account",
        lab(msmpi(**OWNER), settings={}),
        lab(msmpi(**OWNER), settings=dict(STARTER_ALLOW_RUNAS_OWNER='TARGET.Owner == "alice"')),
    ),
    Case(
        "msmpi-no-shared-account",
        lab(msmpi(), settings=ONE_ACCOUNT, PartitionableSlot="true", Cpus=2),
        lab(msmpi(), settings=dict(SLOT1_1_USER="mpi", SLOT1_2_USER="mpi"), PartitionableSlot="true", Cpus=2),
    ),
    Case(
        "msmpi-no-shared-account",
        lambda: snapshot(
            [pc(), pc("exec2")], [msmpi()], [config(**ONE_ACCOUNT), config("exec2", SLOT1_USER="x")]
        ),
        lambda: snapshot([pc(), pc(number=2)], [msmpi()], [config()]),
    ),
    Case("dedicated-desktop", lab(**DESKTOP), lambda: snapshot([slot(ConsoleIdle=1000, **DESKTOP)])),
    Case(
        "dedicated-desktop",
        lab(ConsoleIdle=600, DaemonStartTime=NOW - 10**6),
        lab(ConsoleIdle=600, DaemonStartTime=NOW - 600),
    ),
    Case("dedicated-desktop", lab(**DESKTOP), lab(DedicatedScheduler=None, **DESKTOP)),
]
