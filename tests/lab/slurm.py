"""Debian's Slurm on the hosts of a pool, to compare with."""

from tests.lab import image
from tests.lab.host import wait_for

_PACKAGES = (
    "slurmctld slurmd slurm-client slurm-wlm-basic-plugins munge environment-modules slurmdbd mariadb-server"
)
_CONFIG = """\
ClusterName=lab
SlurmctldHost=cm
SlurmUser=root
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=pmix
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0
FirstJobId=70000
MaxArraySize=10001
MaxJobCount=20000
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
NodeName=exec[1-{nodes}] CPUs=4 RealMemory=4096 Gres=gpu:2
GresTypes=gpu
PartitionName=all Nodes=ALL Default=YES State=UP
"""
_ACCOUNTING = "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageHost=cm\n"
_SLURMDBD = """\
DbdHost=cm
SlurmUser=root
StorageType=accounting_storage/mysql
StorageUser=root
"""
# For HTCondor's execute hosts, the two GPUs that Slurm's have.
GPUS = """\
MACHINE_RESOURCE_INVENTORY_GPUs =
MACHINE_RESOURCE_GPUs = CUDA0, CUDA1
"""


def layer(suite=image.SUITE):
    """For `Pool(layers=...)`. It also has Environment Modules."""
    return image.layer(_PACKAGES, suite)


def start(pool, accounting=False):
    """With `accounting`, sacct works."""
    nodes = len(pool.execs)
    for host in pool.hosts.values():
        host.write("/etc/slurm/slurm.conf", _CONFIG.format(nodes=nodes) + _ACCOUNTING * accounting)
        host.write("/etc/slurm/cgroup.conf", "CgroupPlugin=disabled\n")
        host.write("/etc/slurm/gres.conf", "Name=gpu File=/dev/zero\nName=gpu File=/dev/full\n")
        host.run("install -d -o munge /run/munge; runuser -u munge -- munged --force")
    if accounting:
        _start_slurmdbd(pool.cm)
    pool.cm.run("slurmctld >/dev/null 2>&1")
    for host in pool.execs:
        host.run("slurmd >/dev/null 2>&1")
    wait_for(lambda: pool.submit.attempt("sinfo -h -t idle -o %D").stdout.split() == [str(nodes)], "Slurm")


def _start_slurmdbd(host):
    host.write("/etc/slurm/slurmdbd.conf", _SLURMDBD, 0o600)
    host.run("""mkdir -p /run/mysqld; mariadb-install-db --user=root --datadir=/srv/mysql >/dev/null
    mariadbd --user=root --datadir=/srv/mysql --skip-networking >/dev/null 2>&1 &""")
    wait_for(lambda: not host.attempt("mariadb-admin ping").returncode, "MariaDB")
    host.run(
        "mariadb-admin create slurm_acct_db; slurmdbd >/dev/null 2>&1"
    )  # it crashes if it must create it
    wait_for(lambda: not host.attempt("sacctmgr -n show cluster").returncode, "slurmdbd")


def has_pmix(pool):
    """Debian's Slurm for forky has none, so there each rank is a world of its own."""
    return "pmix" in pool.submit.run("srun --mpi=list 2>&1")
