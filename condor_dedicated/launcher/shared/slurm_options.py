"""The options of sbatch and srun, read as Slurm reads them."""

import re
from typing import Dict, List, Sequence, Tuple

# A long name, then `=` if it needs a value or `?` if it may have one, then its letter.
_OF_BOTH = """
account=A acctg-freq= bb= bbf= begin=b chdir=D cluster-constraint= clusters=M comment= constraint=C container=
container-id= contiguous core-spec=S cores-per-socket= cpu-freq= cpus-per-gpu= cpus-per-task=c deadline=
delay-boot= dependency=d distribution=m error=e exclude=x exclusive? export= extra= extra-node-info=B gid=
gpu-bind= gpu-freq= gpus=G gpus-per-node= gpus-per-socket= gpus-per-task= gres= gres-flags= help.h hint=
hold.H input=i job-name=J licenses=L mail-type= mail-user= mcs-label= mem= mem-bind= mem-per-cpu= mem-per-gpu=
mincpus= network= nice? no-kill?k nodefile=F nodelist=w nodes=N ntasks=n ntasks-per-core= ntasks-per-gpu=
ntasks-per-node= ntasks-per-socket= oom-kill-step? open-mode= output=o overcommit.O oversubscribe.s
partition=p prefer= priority= profile= propagate? qos=q quiet.Q reboot reservation= resv-ports? segment=
signal= sockets-per-node= spread-job stepmgr switches= tasks-per-node= test-only thread-spec=
threads-per-core= time=t time-min= tmp= tres-bind= tres-per-task= uid= usage use-min-nodes verbose.v
version.V wckey=
"""
SBATCH = f"""{_OF_BOTH} array=a batch= export-file= get-user-env? ignore-pbs kill-on-invalid-dep= no-requeue
parsable requeue wait.W wait-all-nodes= wrap="""
SRUN = f"""{_OF_BOTH} bcast? bcast-exclude= compress? cpu-bind= cpu_bind= disable-status.X epilog= exact
external-launcher het-group= immediate?I jobid= kill-on-bad-exit?K label.l mem_bind= mpi= msg-timeout=
multi-prog no-allocate.Z overlap preserve-env.E prolog= pty? quit-on-interrupt relative=r send-libs?
slurmd-debug= task-epilog= task-prolog= threads=T treewidth= unbuffered.u wait=W x11?"""
_SYNONYMS = {"tasks-per-node": "ntasks-per-node", "cpu_bind": "cpu-bind", "mem_bind": "mem-bind"}

Given = List[Tuple[str, str]]  # long names and their values, which are empty where there is none


def read_options(words: Sequence[str], table: str) -> Tuple[Given, List[str]]:
    """The options, and the words from the first that is none. Raises ValueError."""
    kinds: Dict[str, str] = {}
    letters: Dict[str, str] = {}
    for name, kind, letter in re.findall(r"([\w-]+)([=?.]?)(\w?)", table):
        kinds[name], letters[letter] = kind, name
    given, rest = [], list(reversed(words))
    while rest and rest[-1].startswith("-") and rest[-1] != "-":
        word = rest.pop()
        if word == "--":
            break
        if word.startswith("--"):
            flag, joined, value = word.partition("=")
            name = _long_name(flag, kinds)
        elif word[1] in letters:
            flag, name, joined, value = word[:2], letters[word[1]], word[2:], word[2:]
            if joined and kinds[name] == ".":  # several letters in one word
                rest.append(f"-{value}")
                joined = value = ""
        else:
            raise ValueError(f"there is no option {word[:2]}")
        if joined and kinds[name] not in ("=", "?"):
            raise ValueError(f"{flag} takes no value")
        if not joined and kinds[name] == "=":
            if not rest:
                raise ValueError(f"{flag} needs a value")
            value = rest.pop()
        given.append((_SYNONYMS.get(name, name), value))
    return given, rest[::-1]


def _long_name(flag: str, kinds: Dict[str, str]) -> str:
    """The start of a name will do, if no other starts so."""
    names = [flag[2:]] if flag[2:] in kinds else [name for name in kinds if name.startswith(flag[2:])]
    if len({_SYNONYMS.get(name, name) for name in names}) != 1:
        others = f"; it may be --{' or --'.join(names[:3])}" if names else ""
        raise ValueError(f"there is no option {flag[:80]}{others}")
    return names[0]


def count(flag: str, value: str, least: int = 1) -> int:
    if not re.fullmatch("[0-9]{1,6}", value.strip()) or int(value) < least:
        raise ValueError(f"{flag} needs a whole number from {least} to 999999, not {value[:80]!r}")
    return int(value)


def count_range(flag: str, value: str) -> Tuple[int, int]:
    low, _, high = value.partition("-")
    return count(flag, low), count(flag, high or low, count(flag, low))


def exported(value: str, environment: Dict[str, str]) -> Dict[str, str]:
    """The variables that --export passes on. Quotes around a value protect its commas."""
    entries = re.findall(r"""(?:"[^"]*"|'[^']*'|[^,])+""", value)
    everything = any(entry.upper() == "ALL" for entry in entries)
    chosen = dict(environment) if everything else {}
    for name, equals, text in (entry.partition("=") for entry in entries):
        if equals:
            chosen[name] = text[1:-1] if re.fullmatch(r"""(?s)(["']).*\1""", text) else text
        elif name in environment:
            chosen[name] = environment[name]
    return chosen
