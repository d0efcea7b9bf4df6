"""The attributes and settings that a snapshot holds: the basic ones, and those that rules ask for."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.syntax import reach
from condor_dedicated.classads.tokens import is_plain


class Needs(NamedTuple):
    """Names of attributes and of settings, with spaces between them."""

    slots: str = ""  # beside those that expressions refer to, and those of each resource
    jobs: str = ""  # those that are text: a job keeps all its numbers and expressions
    daemons: str = ""  # of the ads of schedds, submitters, negotiators, masters and accounts
    startd: str = ""  # from here on, settings
    windows: str = ""  # of Windows startds alone, as a daemon takes a connection for each setting
    schedd: str = ""
    negotiator: str = ""

    def joined(self, *others: Needs) -> Needs:
        return Needs(*(" ".join(dict.fromkeys(" ".join(part).split())) for part in zip(self, *others)))

    def covers(self, other: Needs) -> bool:
        had = self._replace(windows=f"{self.windows} {self.startd}")
        return all(set(want.lower().split()) <= set(has.lower().split()) for has, want in zip(had, other))

    @property
    def host_settings(self) -> list[str]:
        return list(dict.fromkeys(f"{self.startd} {self.windows}".split()))


# What the model of a pool is built from, and what tells a person who reads a snapshot where it is from.
BASIC = Needs(
    slots="""Name Machine DedicatedScheduler DedicatedPolicy ParallelSchedulingGroup State Activity
        EnteredCurrentActivity SlotID PartitionableSlot DynamicSlot MachineResources ConsumptionPolicy
        Start Rank Requirements WithinResourceLimits RemoteUser RemoteScheddName ClientMachine JobUniverse
        ConcurrencyLimits Draining DrainReason Offline OpSys Arch CondorVersion DaemonLastReconfigTime
        DaemonStartTime EnteredCurrentState DedicatedReservedFor NumDynamicSlotsTime RecentClaimRequests
        RecentActivationRequests DedicatedReservedUntil DedicatedDrain HasFileTransfer JobStart JobId
        DedicatedReservedByHand RemoteOwner CondorDedicatedTimeLimit AllowedJobDuration
        AllowedExecuteDuration CurrentRank""",
    jobs="""GlobalJobId Scheduler Owner User OsUser NTDomain AcctGroup AcctGroupUser AccountingGroup Cmd Iwd
        In TransferInput OutputDestination WhenToTransferOutput SingularityImage ConcurrencyLimits MatchedPSG
        LastHoldReason LastRejMatchReason VacateReason RemoteHost RemoteHosts AllRemoteHosts LastRemoteHost
        CondorVersion MyType TargetType UserLog RemoveReason JobBatchName CondorDedicatedRun""",
    daemons="""Name Machine MyAddress CondorVersion CondorPlatform DaemonStartTime DaemonLastReconfigTime
        LastHeardFrom MyCurrentTime CollectorHost ScheddName IdleJobs RunningJobs HeldJobs TotalIdleJobs
        TotalRunningJobs TotalHeldJobs MaxJobsRunning LastNegotiationCycleTime0 LastNegotiationCycleEnd0
        LastNegotiationCyclePeriod0 STARTD_StartTime SCHEDD_StartTime NEGOTIATOR_StartTime
        LastUpdate LastNegotiationCycleDuration0 COLLECTOR_StartTime MyType
        TransferQueueNumUploading TransferQueueMaxUploading TransferQueueNumDownloading
        TransferQueueMaxDownloading""",
    startd="""DedicatedScheduler DAEMON_LIST STARTD_ATTRS STARTD_EXPRS ParallelSchedulingGroup
        MAXJOBRETIREMENTTIME MODIFY_REQUEST_EXPR_REQUESTCPUS MODIFY_REQUEST_EXPR_REQUESTMEMORY
        MODIFY_REQUEST_EXPR_REQUESTDISK CONDOR_HOST SCHEDD_NAME LOCAL_CONFIG_DIR LOCAL_CONFIG_FILE OPSYS""",
    schedd="""SCHEDD_NAME SCHEDD_PREEMPTION_REQUIREMENTS SCHEDD_PREEMPTION_RANK SCHEDD_INTERVAL
        SCHEDD_MIN_INTERVAL JOB_START_DELAY FLOCK_TO JOB_TRANSFORM_NAMES SUBMIT_REQUIREMENT_NAMES
        UPDATE_INTERVAL DEDICATED_MAX_CORES DEDICATED_GATES_JOBS""",
    negotiator="NEGOTIATOR_INTERVAL NEGOTIATOR_CYCLE_DELAY",
)
SLOT_CONSTRAINT = "NEGOTIATOR_SLOT_CONSTRAINT"  # the slots also hold what this setting refers to
RESOURCE_ATTRIBUTES = ("{}", "Available{}", "Assigned{}")
PARTITIONABLE_ATTRIBUTES = ("TotalSlot{}", "Consumption{}")

EVERYTHING = "any attribute"
_ANY = Ad({EVERYTHING: "true"})  # no expression names this, so only eval() and its like reach it


def referred_to(sources: Iterable[str | None]) -> set[str]:
    """The names that these expressions use, with EVERYTHING where that cannot be told."""
    return set().union(*(reach(source, _ANY) for source in set(sources) if source and not is_plain(source)))
