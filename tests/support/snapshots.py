"""Pools to diagnose: recordings, and ones built from small ads."""

from dataclasses import replace

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.condor.config import Setting
from condor_dedicated.condor.engines import find_engine
from condor_dedicated.condor.tools import Tools
from condor_dedicated.diagnosis.diagnose import diagnose
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.snapshot.live.projection import cut, needed
from condor_dedicated.snapshot.model import HostConfig, Origin, Snapshot
from condor_dedicated.snapshot.saved.read import read_snapshot
from condor_dedicated.snapshot.secrets import without_secrets
from tests.support.corpus import CORPUS

NOW = 1_800_000_000
SCHEDD = "submit.lab.test"
SCHEDULER = quote(f"DedicatedScheduler@{SCHEDD}")
SIZE = "(TARGET.Disk >= RequestDisk) && (TARGET.Memory >= RequestMemory) && (TARGET.Cpus >= RequestCpus)"
SITE_FILE = "/etc/condor/config.d/50-site.config"


def judge(snapshot, **options):
    return diagnose(snapshot, find_engine(Tools()), **options)


def recorded(case, **changes):
    return lambda: replace(read_snapshot([str(CORPUS / case)]), **changes)


def ad(defaults=(), /, **sources):
    """Values are expressions, so a string needs its quotes. None leaves an attribute out."""
    merged = {name.lower(): source for name, source in (*dict(defaults).items(), *sources.items())}
    return Ad({name: str(source) for name, source in merged.items() if source is not None})


def slot(host="exec1", number=1, **sources):
    """A free static slot of one core, which names the scheduler."""
    defaults = dict(Name=f'"slot{number}@{host}.lab.test"', Machine=f'"{host}.lab.test"', OpSys='"LINUX"')
    defaults.update(Arch='"X86_64"', State='"Unclaimed"', Activity='"Idle"', EnteredCurrentActivity=NOW)
    defaults.update(Cpus=1, Memory=1024, Disk=10**7, Start="true", Rank=0, DedicatedScheduler=SCHEDULER)
    return ad(defaults, **sources)


def partitionable(host="exec1", **sources):
    return slot(host, **{"PartitionableSlot": "true", "Cpus": 4, "Memory": 4096, **sources})


def job(cluster=1, nodes=2, requirements="true", **sources):
    """An idle parallel job."""
    defaults = dict(ClusterId=cluster, ProcId=0, JobUniverse=11, JobStatus=1, MinHosts=nodes, MaxHosts=nodes)
    defaults.update(Owner='"alice"', Cmd='"/bin/sleep"', Scheduler=SCHEDULER, EnteredCurrentStatus=NOW)
    defaults.update(RequestCpus=1, RequestMemory=128, RequestDisk=1024)
    return ad(defaults, Requirements=f"({requirements}) && {SIZE}", **sources)


def config(host="exec1", origin=Origin.STARTD, file=SITE_FILE, files=(), error=None, **values):
    settings = {name.upper(): Setting(name, value, value, file, 1) for name, value in values.items()}
    return HostConfig(f"{host}.lab.test", origin, settings, tuple(files), error)


def snapshot(slots=None, jobs=(), configs=(), **fields):
    """A working pool of two one-core hosts, but for what is given."""
    defaults = dict(
        taken=NOW,
        schedd=SCHEDD,
        slots=(slot("exec1"), slot("exec2")) if slots is None else tuple(slots),
        schedds=(ad(Name=quote(SCHEDD), Machine=quote(SCHEDD)),),
        negotiators=(ad(Name='"cm.lab.test"', Machine='"cm.lab.test"'),),
        masters=(),
        jobs=tuple(jobs),
        configs=tuple(configs),
    )
    return Snapshot(**{**defaults, **fields})


def as_collected(whole, needs):
    """What is left of whole ads and configurations where only `needs` were asked for."""
    settings = " ".join([*needs.host_settings, needs.schedd, needs.negotiator]).upper().split()
    notes = " ".join({name for ad in whole.jobs or () for name in ad if name.startswith("seen")})
    slots = whole.slots and tuple(cut(whole.slots, needed(whole.slots, whole.jobs or (), needs)))
    daemons = {
        kind: getattr(whole, kind)
        for kind in ("schedds", "submitters", "negotiators", "masters", "accounting")
    }
    return replace(
        whole,
        slots=slots,
        jobs=whole.jobs and without_secrets(whole.jobs, slots or (), needs.joined(Needs(jobs=notes)))[0],
        configs=tuple(
            replace(
                it,
                settings={
                    n: s
                    for n, s in it.settings.items()
                    if n in settings or "_LIMIT" in n or "_TRANSFORM_" in n
                },
            )
            for it in whole.configs
        ),
        asked=needs,
        **{
            kind: ads and tuple(cut(ads, set(needs.daemons.lower().split()))) for kind, ads in daemons.items()
        },
    )
