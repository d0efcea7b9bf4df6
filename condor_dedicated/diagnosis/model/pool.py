"""A snapshot, prepared once for the checks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.engine import Engine, Question, Value
from condor_dedicated.condor.names import PREFIX, host_of, schedd_of, scheduler_of
from condor_dedicated.diagnosis.model.coverage import sign_of_more_hosts, sign_of_refilling
from condor_dedicated.diagnosis.model.hosts import Host, gather_hosts
from condor_dedicated.diagnosis.model.jobs import Job, any_job, queued_jobs
from condor_dedicated.diagnosis.model.schedlog import read_log
from condor_dedicated.diagnosis.model.slots import Slot, build_slots
from condor_dedicated.snapshot.model import USUAL_UPDATE_INTERVAL, Failure, HostConfig, Origin, Snapshot
from condor_dedicated.util.errors import Problem

NO_AD = Ad()
_NO_CONFIG = HostConfig("", Origin.DISK)


class CannotTell(Problem):
    """The error for an answer whose evidence is missing."""


class Pool:
    """A snapshot's slots, hosts and jobs. `proposal` holds the procs of a job that is not submitted yet."""

    def __init__(self, snapshot: Snapshot, engine: Engine | None, proposal: Sequence[Ad] = ()) -> None:
        self.snapshot = snapshot
        self.engine = engine
        self.log = read_log(snapshot)
        self._proposal = proposal
        self._without: dict[frozenset[str], list[Host]] = {}

    def evaluate(self, questions: Sequence[Question]) -> list[Value]:
        return self._engine().evaluate(questions, self.snapshot.taken) if questions else []

    def value(self, expression: str, my: Ad = NO_AD, target: Ad = NO_AD) -> Value:
        """For a single question. Many are quicker by `evaluate`."""
        return self.evaluate([Question(expression, my, target)])[0]

    def parses(self, expressions: Sequence[str]) -> list[bool]:
        return self._engine().parses(expressions) if expressions else []

    def _engine(self) -> Engine:
        if self.engine is None:
            raise CannotTell(
                "evaluating expressions needs the htcondor Python package, or condor_status on PATH"
            )
        return self.engine

    @cached_property
    def slots(self) -> list[Slot]:
        slots = build_slots(self.snapshot.slots or (), {})
        odd = [slot.ad for slot in slots if slot.scheduler is None and "dedicatedscheduler" in slot.ad]
        values = (
            self.evaluate([Question("DedicatedScheduler", ad, NO_AD) for ad in odd]) if self.engine else []
        )
        computed = {
            ad.string("Name") or "": value for ad, value in zip(odd, values) if isinstance(value, str)
        }
        return build_slots(self.snapshot.slots or (), computed) if computed else slots

    @cached_property
    def by_scheduler(self) -> dict[str | None, list[Slot]]:
        """Slots by the scheduler that they name, in lower case."""
        slots: dict[str | None, list[Slot]] = {}
        for slot in self.slots:
            slots.setdefault(slot.scheduler.lower() if slot.scheduler else None, []).append(slot)
        return slots

    def slots_of(self, scheduler: str) -> list[Slot]:
        return self.by_scheduler.get(scheduler.lower(), [])

    @cached_property
    def slots_by_schedd(self) -> dict[str, list[Slot]]:
        """Every known schedd, with the slots that name its dedicated scheduler."""
        return {schedd: self.slots_of(scheduler_of(schedd)) for schedd in self.schedds}

    @cached_property
    def hosts(self) -> dict[str, Host]:
        return gather_hosts(self.snapshot, self.slots)

    @cached_property
    def configured_hosts(self) -> list[Host]:
        """Those with a view of their configuration, which in a large pool are few."""
        return [host for host in self.hosts.values() if host.configs]

    @cached_property
    def hosts_by_platform(self) -> dict[bool, list[Host]]:
        """Those that have slots, by whether they run Windows."""
        hosts: dict[bool, list[Host]] = {True: [], False: []}
        for host in self.hosts.values():
            if host.slots:
                hosts[host.slots[0].kind.windows].append(host)
        return hosts

    @cached_property
    def lacks_hosts(self) -> str | None:
        """Why hosts may be up, and yet not among the slots."""
        if sign := sign_of_more_hosts(self.snapshot, self.log, self.hosts, self.jobs, self.schedd):
            return f"hosts may have been left out of the slots: {sign}. Send all of condor_status -long"
        return self.is_refilling

    @cached_property
    def is_refilling(self) -> str | None:
        """The sign that the collector has restarted, and may not have heard from every daemon since."""
        return sign_of_refilling(self.snapshot, self.update_interval)

    def is_whole(self, what: str) -> bool:
        """Whether a field of the snapshot, such as "slots", was read, and lacks no ad or attribute."""
        return getattr(self.snapshot, what) is not None and what not in self.snapshot.partial

    @property
    def has_all_slots(self) -> bool:
        return self.is_whole("slots") and not self.lacks_hosts

    @cached_property
    def update_interval(self) -> int:
        """Seconds between a startd's regular ads. The submit host's setting stands for the pool's."""
        value = self.schedd_config(self.schedd).value("UPDATE_INTERVAL") or ""
        return int(value) if value.isdecimal() else USUAL_UPDATE_INTERVAL

    @cached_property
    def slot_ads(self) -> dict[str | None, Ad]:
        """By name, dynamic slots too."""
        return {ad.string("Name"): ad for ad in self.snapshot.slots or ()}

    def hosts_without(self, schedulers: frozenset[str]) -> list[Host]:
        """Those on which no slot names one of `schedulers`, which are in lower case."""
        if schedulers not in self._without:
            served = {slot.host.lower() for name in schedulers for slot in self.slots_of(name)}
            self._without[schedulers] = [host for name, host in self.hosts.items() if name not in served]
        return self._without[schedulers]

    def host(self, name: str) -> Host:
        return self.hosts.get(name.lower()) or Host(name)

    @cached_property
    def _advertised_schedds(self) -> list[str]:
        names = [ad.string("Name") for ad in self.snapshot.schedds or ()]
        submitters = (ad.string("Name") or "" for ad in self.snapshot.submitters or ())
        names += [schedd_of(name) for name in submitters if name.startswith(PREFIX)]
        return list(dict.fromkeys(filter(None, [*names, self.log.schedd])))

    @cached_property
    def schedds(self) -> list[str]:
        """Every schedd that is known to exist."""
        return list(dict.fromkeys([*self._advertised_schedds, *(j.schedd for j in self.jobs if j.schedd)]))

    @cached_property
    def schedd(self) -> str | None:
        """The schedd that the question is about, where there is one."""
        advertised = self._advertised_schedds
        return self.snapshot.schedd or self.log.schedd or (advertised[0] if len(advertised) == 1 else None)

    @cached_property
    def jobs(self) -> list[Job]:
        """In the order in which the dedicated scheduler considers them."""
        jobs = queued_jobs(self.snapshot.jobs or (), self.schedd)
        for _, procs in groupby(self._proposal, lambda proc: proc.get("ClusterId")):
            jobs.append(Job(None, self.schedd, tuple(procs)))
        return sorted(jobs, key=lambda job: job.place_in_line)

    def other_job(self, cluster: int) -> Job | None:
        """A serial job of the queue, or a job that has ended."""
        ads = (*(self.snapshot.jobs or ()), *(self.snapshot.history or ()))
        return any_job([ad for ad in ads if ad.integer("ClusterId") == cluster], self.schedd)

    def errors_of(self, job: Job) -> list[str]:
        """From ShadowLog and the job's own log, the latest last."""
        mark = f"({job.cluster}) "
        return [it.message[len(mark) :] for it in self.snapshot.job_errors if it.message.startswith(mark)]

    def silent(self, origin: Origin) -> dict[str, Failure]:
        """The daemons of one kind that did not answer, by host in lower case."""
        return {it.host.lower(): it.how for it in self.snapshot.silent if it.origin is origin}

    @cached_property
    def silent_startds(self) -> dict[str, Failure]:
        """Empty where no startd answered and doctor ran off the submit host: its own link may be at fault."""
        answered = any(config.origin is Origin.STARTD for config in self.snapshot.configs)
        on_submit_host = self.submit_host(self.schedd).config(Origin.DISK)
        return self.silent(Origin.STARTD) if answered or on_submit_host else {}

    @cached_property
    def by_startd(self) -> dict[str, Slot]:
        """A slot of each startd, by the end of its slots' names, in lower case."""
        return {host_of(slot.name).lower(): slot for slot in self.slots}

    @cached_property
    def negotiator_config(self) -> HostConfig | None:
        hosts = self.configured_hosts
        configs = [host.config(Origin.NEGOTIATOR) for host in hosts]
        configs += [host.config(Origin.DISK) for host in hosts if host.should_run("NEGOTIATOR")]
        return next(filter(None, configs), None)

    def submit_host(self, schedd: str | None) -> Host:
        for ad in self.snapshot.schedds or ():
            if ad.string("Name") == schedd and (machine := ad.string("Machine")):
                return self.host(machine)
        return self.host(host_of(schedd or "the submit host"))

    def schedd_config(self, schedd: str | None) -> HostConfig:
        """It has no settings where it was not seen."""
        return self.submit_host(schedd).config(Origin.SCHEDD, Origin.DISK) or _NO_CONFIG

    @cached_property
    def central_manager(self) -> Host | None:
        for host in self.hosts.values():
            if host.runs("COLLECTOR"):
                return host
        names = [ad.string("Machine") for ad in self.snapshot.negotiators or ()]
        names += [config.value("CONDOR_HOST") for config in self.snapshot.configs]
        return next((self.host(name) for name in names if name), None)
