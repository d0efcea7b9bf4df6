"""The options of sbatch and srun, read as Slurm reads them."""

import re
from functools import lru_cache
from typing import Dict, Iterable, List, Mapping, Optional, Sequence, Tuple

# A long name, then `=` if it needs a value or `?` if it may have one, then its letter. As of Slurm 26.05.
_OF_BOTH = """
account=A acctg-freq= bb= bbf= begin=b chdir=D cluster= cluster-constraint= clusters=M comment=
consolidate-segments constraint=C container= container-id= context= contiguous core-spec=S cores-per-socket=
cpu-freq= cpus-per-gpu= cpus-per-task=c deadline= delay-boot= dependency=d distribution=m error=e exclude=x
exclusive? export= extra= extra-node-info=B gid= gpu-bind= gpu-freq= gpus=G gpus-per-node= gpus-per-socket=
gpus-per-task= gres= gres-flags= help.h hint= hold.H input=i job-name=J licenses=L mail-type= mail-user=
mcs-label= mem= mem-bind= mem-per-cpu= mem-per-gpu= mem-update= mincpus= network= nice? no-kill?k nodefile=F
nodelist=w nodes=N ntasks=n ntasks-per-core= ntasks-per-gpu= ntasks-per-node= ntasks-per-socket=
ntasks-per-tres= oom-kill-step? open-mode= output=o overcommit.O oversubscribe.s parsable partition=p power=
prefer= priority= profile= propagate? qos=q quiet.Q reboot reservation= resources= resv-ports? runtime=
segment= signal= sockets-per-node= spread-job spread-segments stepmgr switches= tasks-per-node= test-only
thread-spec= threads-per-core= time=t time-min= tmp= tres-bind= tres-per-task= uid= usage use-min-nodes
verbose.v version.V wckey=
"""
SBATCH = f"""{_OF_BOTH} array=a batch= export-file= external get-user-env? ignore-pbs kill-on-invalid-dep=
no-requeue requeue? wait.W wait-all-nodes= wrap="""
SALLOC = f"{SBATCH} bell no-bell immediate?I kill-command?K no-shell x11?"
SRUN = f"""{_OF_BOTH} accel-bind= async bcast? bcast-exclude= compress? cpu-bind= cpu_bind= debugger-test
disable-status.X epilog= exact external-launcher? het-group= ignore-signals= immediate?I interactive jobid=
kill-on-bad-exit?K label.l mem_bind= mpi= msg-timeout= multi-prog no-allocate.Z overlap? pack-group=
preserve-env.E prolog= pty? quit-on-interrupt relative=r send-libs? slurmd-debug= task-epilog= task-prolog=
threads=T treewidth= unbuffered.u wait=W wait-for-children whole x11?"""
_SYNONYMS = {
    "cluster": "clusters",
    "cpu_bind": "cpu-bind",
    "mem_bind": "mem-bind",
    "ntasks-per-tres": "ntasks-per-gpu",
    "pack-group": "het-group",
    "tasks-per-node": "ntasks-per-node",
}
# Input variables, each with its option where that has another name. Of two for one option, the later wins.
SBATCH_VARIABLES = """
SLURM_CLUSTERS SLURM_HINT SBATCH_ACCOUNT SBATCH_ACCTG_FREQ SBATCH_ARRAY_INX=array SBATCH_BATCH
SBATCH_BURST_BUFFER=bb SBATCH_CLUSTERS SBATCH_CLUSTER_CONSTRAINT SBATCH_CONSOLIDATE_SEGMENTS SBATCH_CONSTRAINT
SBATCH_CONTAINER SBATCH_CONTAINER_ID SBATCH_CORE_SPEC SBATCH_CPUS_PER_GPU SBATCH_CPU_FREQ_REQ=cpu-freq
SBATCH_DELAY_BOOT SBATCH_DISTRIBUTION SBATCH_ERROR SBATCH_EXCLUSIVE SBATCH_EXPORT SBATCH_GET_USER_ENV
SBATCH_GPUS SBATCH_GPUS_PER_NODE SBATCH_GPUS_PER_SOCKET SBATCH_GPUS_PER_TASK SBATCH_GPU_BIND SBATCH_GPU_FREQ
SBATCH_GRES SBATCH_GRES_FLAGS SBATCH_HINT SBATCH_INPUT SBATCH_JOB_NAME SBATCH_MEM_BIND SBATCH_MEM_PER_CPU
SBATCH_MEM_PER_GPU SBATCH_MEM_PER_NODE=mem SBATCH_NETWORK SBATCH_NO_KILL SBATCH_NO_REQUEUE SBATCH_OPEN_MODE
SBATCH_OUTPUT SBATCH_OVERCOMMIT SBATCH_PARTITION SBATCH_POWER SBATCH_PROFILE SBATCH_QOS SBATCH_REQUEUE
SBATCH_REQ_SWITCH=switches SBATCH_RESERVATION SBATCH_RUNTIME SBATCH_SEGMENT_SIZE=segment SBATCH_SIGNAL
SBATCH_SPREAD_JOB SBATCH_SPREAD_SEGMENTS SBATCH_THREADS_PER_CORE SBATCH_THREAD_SPEC SBATCH_TIMELIMIT=time
SBATCH_TRES_BIND SBATCH_TRES_PER_TASK SBATCH_USE_MIN_NODES SBATCH_WAIT SBATCH_WAIT4SWITCH=switches
SBATCH_WAIT_ALL_NODES SBATCH_WCKEY
"""
SALLOC_VARIABLES = SBATCH_VARIABLES.replace("SBATCH_", "SALLOC_") + " SALLOC_IMMEDIATE"
# Those that batch sets from the job's own options, and a script may change.
SRUN_VARIABLES_OF_JOB = """
SLURM_CPUS_PER_GPU SLURM_CPUS_PER_TASK SLURM_EXPORT_ENV=export SLURM_GPUS SLURM_GPUS_PER_NODE
SLURM_GPUS_PER_TASK SLURM_JOB_NUM_NODES=nodes SLURM_NPROCS=ntasks SLURM_NTASKS SLURM_NTASKS_PER_GPU
SLURM_NTASKS_PER_NODE SLURM_TRES_PER_TASK
"""
SRUN_VARIABLES_OF_USER = """
SLURM_BCAST SLURM_CPU_BIND SLURM_CPU_FREQ_REQ=cpu-freq SLURM_DISTRIBUTION SLURM_EPILOG SLURM_EXACT
SLURM_EXCLUSIVE SLURM_EXTERNAL_LAUNCHER SLURM_GPUS_PER_SOCKET SLURM_GPU_BIND SLURM_GPU_FREQ SLURM_GRES
SLURM_HINT SLURM_KILL_BAD_EXIT=kill-on-bad-exit SLURM_LABELIO=label SLURM_MEM_BIND SLURM_MPI_TYPE=mpi
SLURM_OPEN_MODE SLURM_OVERCOMMIT SLURM_OVERLAP SLURM_PROLOG SLURM_REMOTE_CWD=chdir SLURM_SIGNAL
SLURM_SRUN_MULTI=multi-prog SLURM_STDERRMODE=error SLURM_STDINMODE=input SLURM_STDOUTMODE=output
SLURM_TASK_EPILOG SLURM_TASK_PROLOG SLURM_TIMELIMIT=time SLURM_TRES_BIND SLURM_UNBUFFEREDIO=unbuffered
SLURM_WAIT SLURM_WORKING_DIR=chdir SRUN_CONTAINER SRUN_CONTAINER_ID SRUN_CPUS_PER_TASK SRUN_ERROR
SRUN_EXPORT_ENV=export SRUN_INPUT SRUN_OUTPUT SRUN_RUNTIME
"""
MEMORY_OPTIONS = ("mem", "mem-per-cpu", "mem-per-gpu")

Given = Sequence[Tuple[str, str]]  # long names and their values, which are empty where there is none


def read_options(words: Sequence[str], table: str) -> Tuple[List[Tuple[str, str]], List[str]]:
    """The options, and the words from the first that is none. Raises ValueError."""
    kinds, letters = _kinds_and_letters(table)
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


@lru_cache()
def _kinds_and_letters(table: str) -> Tuple[Dict[str, str], Dict[str, str]]:
    rows = re.findall(r"([\w-]+)([=?.]?)(\w?)", table)
    return {name: kind for name, kind, _ in rows}, {letter: name for name, _, letter in rows}


def read_variables(variables: str, table: str, environment: Mapping[str, str]) -> Dict[str, str]:
    """The options that input variables give. One with no value is on if empty, `yes` or not 0."""
    kinds, given = _kinds_and_letters(table)[0], {}
    for variable, _, name in (entry.partition("=") for entry in variables.split()):
        name, value = name or variable.partition("_")[2].lower().replace("_", "-"), environment.get(variable)
        if value is None:
            continue
        if kinds[name] == "?" or (kinds[name] == "=" and value):
            given[name] = value
        elif kinds[name] != "=" and re.fullmatch("(?i)|yes|0*[1-9][0-9]*", value):
            given[name] = ""
    return given


def unhonoured(names: Iterable[str], ignored: Mapping[str, str], refused: Mapping[str, str]) -> List[str]:
    """The warnings for options in `ignored`. One in `refused` raises ValueError.

    A table's keys are names with spaces between them. Its values say why, or what to do instead.
    """
    by_reason: Dict[str, List[str]] = {}
    for name in names:
        instead, why = advice(refused, name), advice(ignored, name)
        if instead:
            raise ValueError(f"--{name} cannot be honoured: {instead}")
        if why:
            by_reason.setdefault(why, []).append(f"--{name}")
    return [f"{' and '.join(flags)} ignored: {why}" for why, flags in by_reason.items()]


def advice(table: Mapping[str, str], name: str) -> Optional[str]:
    return next((text for names, text in table.items() if name in names.split()), None)


def without_tres(options: Mapping[str, str]) -> Dict[str, str]:
    """With --tres-per-task and --tres-bind as the plain options that they stand for. Raises ValueError."""
    plain = {name: value for name, value in options.items() if not name.startswith("tres-")}
    for entry in filter(None, options.get("tres-per-task", "").split(",")):
        found = re.fullmatch(r"(?:(cpu)|gres[/:]gpu)[:=](.+)", entry)
        if not found:
            raise ValueError(f"--tres-per-task takes cpu=N and gres/gpu=N here, not {entry[:80]!r}")
        plain.setdefault("cpus-per-task" if found[1] else "gpus-per-task", found[2].replace("=", ":"))
    for entry in filter(None, options.get("tres-bind", "").split("+")):
        if not entry.startswith("gres/gpu:"):
            raise ValueError(f"--tres-bind takes gres/gpu:TYPE here, not {entry[:80]!r}")
        plain.setdefault("gpu-bind", entry.partition(":")[2])
    return plain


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


def gpu_count(flag: str, value: str) -> Tuple[int, str]:
    """The number, and the type if one is named: `2`, `a100:2`, or for --gres `gpu:a100:2`."""
    parts = re.sub("^gres[/:]", "", value).split(":")
    if flag == "--gres":
        if value.lower() == "none":
            return 0, ""
        if parts.pop(0) != "gpu" or "," in value:
            raise ValueError(f"--gres={value[:80]} cannot be honoured: only gpu is known; see --submit-line")
        parts += [] if parts and parts[-1].isdigit() else ["1"]
    if len(parts) > 2 or not re.fullmatch(r"[\w.-]*", parts[0]):
        raise ValueError(f"{flag} needs NUMBER or TYPE:NUMBER, not {value[:80]!r}")
    return count(flag, parts[-1], 0), "".join(parts[:-1])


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
