"""Rules of the schedd's that go by JobStatus, which is wrong for a running parallel job."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.engine import Question, is_true
from condor_dedicated.classads.logic import without
from condor_dedicated.classads.syntax import disjuncts, references
from condor_dedicated.condor.codes import IDLE, RUNNING
from condor_dedicated.condor.config import Setting, split_list
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import NO_AD, Pool
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Fix, warning
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.snapshot.model import HostConfig
from condor_dedicated.util.text import shortened

_KNOBS = ("SYSTEM_PERIODIC_HOLD", "SYSTEM_PERIODIC_REMOVE", "SYSTEM_PERIODIC_VACATE")
_OF_ITS_KIND = frozenset({"jobstatus", "jobuniverse"})


@rule("periodic-rule-misses", Stage.ADVICE, Needs(schedd=" ".join(f"{it} {it}_NAMES" for it in _KNOBS)))
def periodic_rule_misses(pool: Pool, jobs: Sequence[Job]) -> Results:
    """The shadow evaluates these for a running job, and a parallel shadow's copy of the ad stays Idle."""
    for schedd, slots in pool.slots_by_schedd.items():
        for setting in _rules(pool.schedd_config(schedd)) if slots else ():
            if missed := [it for it in disjuncts(setting.value or "") if _needs_running(pool, it)]:
                yield warning(
                    f"a rule in {setting.name} can never fire for a running parallel job",
                    [*(f"It never meets: {shortened(it)}" for it in missed), f"Set in {setting.place}"],
                    Fix(
                        "A parallel job's shadow takes it for idle. In place of JobStatus == 2, write "
                        "(JobStatus == 2 || (JobUniverse == 11 && CurrentHosts > 0)), and take its run time "
                        "from time() - ShadowBday. The rule then also binds the jobs that run now."
                    ),
                    (pool.submit_host(schedd).name,),
                )


def _rules(config: HostConfig) -> Iterator[Setting]:
    for knob in _KNOBS:
        for name in (knob, *(f"{knob}_{tag}" for tag in split_list(config.value(f"{knob}_NAMES")))):
            if config.value(name):
                yield config.settings[name]


def _needs_running(pool: Pool, clause: str) -> bool:
    """Whether, with every other condition met, it would fire for a parallel job only if that were Running."""
    if "jobstatus" not in references(clause):
        return False

    def is_other(condition: str) -> bool:
        names = references(condition)
        return bool(names) and names.isdisjoint(_OF_ITS_KIND)

    gate = without(clause, is_other, wanted=True)
    if not references(gate) <= _OF_ITS_KIND:
        return False
    ads = (Ad({"JobUniverse": "11", "JobStatus": str(status)}) for status in (RUNNING, IDLE))
    running, idle = map(is_true, pool.evaluate([Question(gate, ad, NO_AD) for ad in ads]))
    return running and not idle
