from condor_dedicated.classads.ad import quote
from tests.diagnosis.grid import Case
from tests.support.snapshots import SCHEDD, ad, config, job, slot, snapshot

HOSTS = ("exec1", "exec2")
DEBIAN = '"$CondorPlatform: X86_64-Debian_13 $"'
SSH = dict(CONDOR_SSHD="/usr/sbin/sshd", CONDOR_SSH_KEYGEN="/usr/bin/ssh-keygen")
UNUSED = "the line '{} = x' was unused by condor_submit. Is it a typo?"


def pool(*jobs, slots=(), **settings):
    return lambda: snapshot(
        [slot(host, **dict(slots)) for host in HOSTS],
        jobs,
        [config(host, **settings) for host in HOSTS],
        masters=tuple(ad(Machine=f'"{host}.lab.test"', CondorPlatform=DEBIAN) for host in HOSTS),
    )


def refused(kind, host=SCHEDD):
    return pool(job(SeenRefusal=quote(kind), SeenRefusedUser='"al@x"', SeenRefusedOn=quote(host)))


def procs(first="true", second="true", **sources):
    return pool(job(1, 1, first, **sources), job(1, 1, second, ProcId=1, **sources))


def wrapper(kind, **sources):
    return job(Cmd='"/home/alice/openmpiscript"', SeenWrapper=quote(kind), CondorPlatform=DEBIAN, **sources)


def with_output(kind, **sources):
    return pool(wrapper(kind, Out='"out.#pArAlLeLnOdE#"', **sources))


IMAGE = job(ContainerImage='"mpi.sif"')
UNSENT = job(SeenAbsentProgram='"prog"', ShouldTransferFiles='"IF_NEEDED"', FileSystemDomain='"lab.test"')

CASES = [
    *(
        Case("submit-refused", refused(kind), refused(kind, "elsewhere.lab.test"))
        for kind in ("root", "denied", "disabled", "unknown-user")
    ),
    Case(
        "submit-warning",
        pool(job(SeenWarnings=quote(UNUSED.format("outptu")))),
        pool(job(SeenWarnings=quote(UNUSED.format("container_image")))),
    ),
    Case("queue-makes-one-job", procs(Cmd='"condor_mpirun"'), procs()),
    Case("nodes-misplaced", procs('Machine == "exec1.lab.test"', 'Machine == "exec2.lab.test"'), procs()),
    Case("wrapper-cannot-start", pool(wrapper("sshd")), pool(wrapper("sshd"), **SSH)),
    Case("wrapper-cannot-start", pool(wrapper("sshd", SeenNoDsa="true"), **SSH), pool(wrapper("other"))),
    Case("wrapper-cannot-start", pool(wrapper("mpd")), pool(wrapper("condor-dedicated"))),
    Case("wrapper-cannot-start", pool(wrapper("orted")), pool(job())),
    Case("file-not-transferred", pool(UNSENT), pool(UNSENT, slots=dict(FileSystemDomain='"lab.test"'))),
    Case(
        "output-may-truncate",
        with_output("condor-dedicated", SeenPlainLog="false"),
        with_output("condor-dedicated", SeenPlainLog="true"),
    ),
    Case(
        "output-may-truncate",
        with_output("orted", SeenPlainLog="true"),
        with_output("orted", ParallelShutdownPolicy='"WAIT_FOR_ALL"'),
    ),
    Case("container-ignored", pool(IMAGE), pool(IMAGE.updated({"WantSIF": "true"}))),
    Case(
        "container-ignored",
        pool(IMAGE, SINGULARITY_JOB='TARGET.Owner == "bob"'),
        pool(IMAGE, SINGULARITY_JOB="TARGET.ContainerImage =!= undefined"),
    ),
]
