"""The attributes and settings that a snapshot holds. A check that needs another one adds it here."""

from __future__ import annotations

from collections.abc import Iterable

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.syntax import reach
from condor_dedicated.classads.tokens import is_plain


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Beside these come the attributes that expressions refer to, and those of each resource.
SLOT_ATTRIBUTES = _names("""
    Name Machine DedicatedScheduler DedicatedPolicy ParallelSchedulingGroup
    State Activity EnteredCurrentActivity SlotID PartitionableSlot DynamicSlot
    MachineResources ConsumptionPolicy
    Start Rank CurrentRank Requirements WithinResourceLimits
    RemoteUser RemoteOwner RemoteScheddName ClientMachine JobId GlobalJobId JobUniverse ConcurrencyLimits
    Draining DrainReason Offline OpSys Arch CondorVersion DaemonStartTime DaemonLastReconfigTime
    ConsoleIdle LocalCredd
""")
RESOURCE_ATTRIBUTES = _names("{} Available{} Assigned{}")
PARTITIONABLE_ATTRIBUTES = _names("TotalSlot{} Consumption{}")

# A job keeps its numbers and expressions. Of its text it keeps these, and what expressions refer to.
JOB_TEXTS = _names("""
    GlobalJobId Scheduler Owner User OsUser NTDomain AcctGroup AcctGroupUser AccountingGroup
    Cmd Iwd In Out Err TransferInput TransferOutput TransferOutputRemaps OutputDestination
    ShouldTransferFiles WhenToTransferOutput FileSystemDomain
    ContainerImage DockerImage SingularityImage ParallelShutdownPolicy
    ConcurrencyLimits MatchedPSG HoldReason LastHoldReason LastRejMatchReason VacateReason
    RemoteHost RemoteHosts AllRemoteHosts LastRemoteHost CondorVersion CondorPlatform MyType TargetType
""")

# Of schedds, submitters, negotiators and masters.
DAEMON_ATTRIBUTES = _names("""
    Name Machine MyAddress CondorVersion CondorPlatform DaemonStartTime DaemonLastReconfigTime
    LastHeardFrom MyCurrentTime CollectorHost ScheddName IdleJobs RunningJobs HeldJobs
    TotalIdleJobs TotalRunningJobs TotalHeldJobs MaxJobsRunning
    LastNegotiationCycleTime0 LastNegotiationCycleEnd0 LastNegotiationCyclePeriod0
    STARTD_StartTime SCHEDD_StartTime NEGOTIATOR_StartTime COLLECTOR_StartTime
""")

# A daemon takes a connection for each setting, so a Unix one is spared those that matter only on Windows.
UNIX_SETTINGS = _names("""
    DedicatedScheduler DAEMON_LIST STARTD_ATTRS STARTD_EXPRS ParallelSchedulingGroup
    START RANK IS_OWNER WANT_SUSPEND SUSPEND CONTINUE PREEMPT WANT_VACATE KILL MAXJOBRETIREMENTTIME
    MODIFY_REQUEST_EXPR_REQUESTCPUS MODIFY_REQUEST_EXPR_REQUESTMEMORY MODIFY_REQUEST_EXPR_REQUESTDISK
    CONDOR_HOST SCHEDD_NAME LOCAL_CONFIG_DIR LOCAL_CONFIG_FILE OPSYS
""")
HOST_SETTINGS = UNIX_SETTINGS + _names("""
    EXECUTE USER_JOB_WRAPPER STARTER_ALLOW_RUNAS_OWNER CREDD_HOST
    SLOT1_USER SLOT2_USER SLOT1_1_USER SLOT1_2_USER
    MPI_CONDOR_RSH_PATH CONDOR_SSHD CONDOR_SSH_KEYGEN OPENMPI_INSTALL_PATH
""")
SCHEDD_SETTINGS = _names("""
    UNUSED_CLAIM_TIMEOUT DEDICATED_SCHEDULER_USE_FIFO SCHEDD_NAME
    SCHEDD_PREEMPTION_REQUIREMENTS SCHEDD_PREEMPTION_RANK
""")

EVERYTHING = "any attribute"
_ANY = Ad({EVERYTHING: "true"})  # no expression names this, so only eval() and its like reach it


def referred_to(sources: Iterable[str | None]) -> set[str]:
    """The names that these expressions use, with EVERYTHING where that cannot be told."""
    return set().union(*(reach(source, _ANY) for source in set(sources) if source and not is_plain(source)))
