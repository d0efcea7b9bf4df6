"""The command line, and the environment variables that stand in for it."""

import json
import os
import shlex
from typing import Any, Dict, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from ..shared.interface import EXCLUSIVE, FAILED, NODE_LOST, OPTIONS, TIME_LIMIT, UNIX_ONLY, Option
from ..shared.mpiexec_line import is_mpiexec_option, read_mpiexec_line
from .failure import Failure

_OPTION_LINES = "\n".join(f"  {o.flag + ' ' + o.metavar:25}{o.help}" for o in OPTIONS.values())
HELP = f"""\
usage: condor_mpirun [OPTIONS] [--] PROGRAM [ARG...]

Runs an MPI program on the nodes of an HTCondor parallel job. Make it the job's executable:

  universe = parallel
  executable = condor_mpirun
  arguments = ./prog input.dat
  transfer_input_files = prog
  machine_count = 4

{_OPTION_LINES}

Each option can also come from the environment: CONDOR_MPIRUN_RANKS_PER_NODE and so on.
The exit code is the program's, or {NODE_LOST} for a lost node, {TIME_LIMIT} at the time limit,
or {FAILED} for a failed launch."""

LARGEST_ARGUMENTS_FILE = 16 * 2**20


class Options(NamedTuple):
    """The values of the options in interface.OPTIONS, and the program with its arguments."""

    command: Sequence[str] = ()
    mpi: Optional[str] = None
    prefix: Optional[str] = None
    setup: Optional[str] = None
    mpiexec_option: Sequence[str] = ()
    network: Optional[str] = None
    ports: Optional[Tuple[int, int]] = None
    ranks_per_node: Optional[int] = None
    threads_per_rank: Optional[int] = None
    timeout: float = 300
    time: int = 0
    signal: Optional[Tuple[str, int]] = None
    output_dir: Optional[str] = None
    allow_clash: bool = False
    umask: Optional[int] = None
    checkpoint: Sequence[str] = ()
    retries: int = 0
    shared_fs: bool = False
    activate: Optional[str] = None
    container: Optional[str] = None
    archive: Optional[str] = None
    environment_file: Optional[str] = None
    credentials: Optional[str] = None
    job_folder: Optional[str] = None
    batch: Optional[str] = None
    probe: bool = False
    verbose: bool = False
    help: bool = False
    ranks: Optional[int] = None  # in all, if the command was `mpiexec -n`
    programs: Sequence[int] = ()  # the ranks of each, in a batch script's `a : b`
    default_mpi: Optional[str] = None  # by the launcher's name, for a program that shows no MPI

    @property
    def silence_limit(self) -> float:
        """How long a node that has arrived may say nothing before it counts as lost."""
        return min(self.timeout, 60)


def parse(arguments: Sequence[str], environment: Mapping[str, str]) -> Options:
    """The command line wins over the environment. Everything from the program on is the program's."""
    values = _from_environment(environment)
    words, file_read = list(arguments), False
    if not words and environment.get("CONDOR_MPIRUN_ARGUMENTS_FILE"):
        words = ["--arguments-file", environment["CONDOR_MPIRUN_ARGUMENTS_FILE"]]
    while words and words[0].startswith("-"):
        word = words.pop(0)
        flag, equals, value = word.partition("=")
        option = OPTIONS.get(flag.replace("_", "-")) if flag.startswith("--") else None
        if word == "--":
            break
        if word in ("-h", "--help"):
            return Options(help=True)
        if option and not option.metavar and not equals:
            values[option.field] = True
            continue
        if not option and is_mpiexec_option(flag):  # as HTCondor's own scripts pass them on
            words[:0] = ["mpiexec", word]
            break
        if not option or not option.metavar:
            raise Failure(f"no such option: {flag!r}. Options for mpiexec go after --mpiexec-option")
        if not equals and not words:
            raise Failure(f"{flag} needs a value")
        value = value if equals else words.pop(0)
        if option.field == "mpiexec_option":
            values[option.field].append(value)
        elif option.field == "checkpoint":
            values[option.field] = [*values.get(option.field, ()), _read(option, value, flag)]
        elif option.field != "arguments_file":
            values[option.field] = _read(option, value, flag)
        elif file_read:
            raise Failure("only one --arguments-file can be given")
        else:
            words[:0], file_read = _from_file(value), True
    if bool(words) == values["probe"]:
        raise Failure("--probe takes no program" if words else "no program was given; see --help")
    return _checked(_without_mpiexec(Options(command=words, **values)))


def _without_mpiexec(options: Options) -> Options:
    """Turn an mpiexec at the start of the command into options. Left in, it would run once a rank."""
    try:
        line = read_mpiexec_line(options.command)
    except ValueError as error:
        raise Failure(str(error)) from None
    if not line:
        return options
    return options._replace(
        command=options.command[line.program :],
        ranks=line.ranks,
        ranks_per_node=line.ranks_per_node or options.ranks_per_node,
        mpiexec_option=[*options.mpiexec_option, *line.options],
        mpi=options.mpi or line.mpi,
        prefix=options.prefix or line.prefix,
    )


def _checked(options: Options) -> Options:
    given = {flag for flag, option in OPTIONS.items() if getattr(options, option.field, None)}
    for one, other in EXCLUSIVE:
        if one in given and other in given:
            raise Failure(f"{one} and {other} exclude each other")
    if os.name == "nt" and given.intersection(UNIX_ONLY):
        raise Failure(f"{min(given.intersection(UNIX_ONLY))} does not work on Windows")
    return options


def _read(option: Option, value: str, source: str) -> object:
    try:
        return option.parse(value)
    except ValueError as wanted:
        raise Failure(f"{source} needs {wanted}, not {value!r}") from None


def _from_environment(environment: Mapping[str, str]) -> Dict[str, Any]:
    values: Dict[str, Any] = {}
    for option in OPTIONS.values():
        name = f"CONDOR_MPIRUN_{option.field.upper()}"
        if not option.metavar:
            values[option.field] = environment.get(name, "").lower() in ("1", "true")
        elif environment.get(name) and option.field != "arguments_file":
            values[option.field] = _read(option, environment[name], name)
    if "checkpoint" in values:
        values["checkpoint"] = [values["checkpoint"]]
    try:
        values["mpiexec_option"] = shlex.split(environment.get("CONDOR_MPIRUN_MPIEXEC_OPTION", ""))
    except ValueError as error:
        raise Failure(f"CONDOR_MPIRUN_MPIEXEC_OPTION: {error}") from None
    return values


def _from_file(path: str) -> List[str]:
    try:
        with open(path, "rb") as file:
            content = file.read(LARGEST_ARGUMENTS_FILE + 1)
        if len(content) > LARGEST_ARGUMENTS_FILE:
            raise ValueError(f"it is larger than {LARGEST_ARGUMENTS_FILE >> 20} MiB")
        words = json.loads(content)
        if not isinstance(words, list) or not all(isinstance(w, str) and "\0" not in w for w in words):
            raise ValueError("it must be a JSON list of strings without NUL")
        if os.name == "nt":
            return words
        # A job has no locale, so Python 3.6 would take its arguments for ASCII.
        return [os.fsdecode(word.encode("utf-8", "surrogateescape")) for word in words]
    except (OSError, ValueError, RecursionError) as error:
        raise Failure(f"cannot read the arguments in {path}: {getattr(error, 'strerror', error)}") from None
