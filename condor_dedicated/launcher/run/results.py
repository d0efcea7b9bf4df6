"""Node 0's part in bringing results back: no file may take the place of another node's."""

from typing import Dict, List, Mapping, Optional, Set, Tuple

from ..net.messages import Deliver, Delivered, Digests, FindResults, HashResults, Names, Results
from ..node.failure import Failure
from ..node.log import log_to_job
from .coordinator import Coordinator

_MOST_TOLD = 5  # of each node


class Ledger:
    """What the nodes have pushed. In `unseen` is what each has yet to pull, or None if it must look."""

    def __init__(self, nodes: int) -> None:
        self.unseen: List[Optional[Dict[str, str]]] = [{} for _ in range(nodes)]
        self.clashes: List[str] = []  # files to which nodes of this job wrote different bytes
        self.notes: List[str] = []  # for the user
        self.is_whole = False

    def add(
        self, writer: int, names: Optional[Mapping[str, str]], clashes: Mapping[str, bool]
    ) -> Optional[Dict[str, str]]:
        """Returns what the others are to pull.

        A clash is within the job if another node has pushed that path. Then the first keeps the name.
        """
        behind, pushed = self.unseen[writer], dict(names or {})
        for path in [path for path in clashes if behind is None or path in behind]:
            if clashes[path]:
                self.clashes.append(path.rpartition("/")[2])
            if path in pushed:
                name = pushed.pop(path)
                beside = path[: path.rfind("/") + 1] + name
                pushed[beside] = name
                if behind is not None:
                    behind[beside] = name
        for node, unseen in enumerate(self.unseen):
            if node != writer and names is None:
                self.unseen[node] = None
            elif node != writer and unseen is not None:
                unseen.update(pushed)
        return None if names is None else pushed

    def take_clashes(self, allowed: bool) -> Optional[Failure]:
        clashes, self.clashes = self.clashes, []
        if allowed or not clashes:
            return None
        return Failure(
            f"{clashes[0]} needs a shared file system, as several nodes write to it. "
            "Every version is kept; if that is enough, give --allow-clash"
        )


def bring_back(coordinator: Coordinator, ledger: Ledger, discard: bool) -> None:
    """Raises Failure if a node's results may be lost, once the others have sent theirs."""
    job = coordinator.job
    found = coordinator.ask(dict.fromkeys(coordinator.stopped, FindResults(discard)), Results)
    owners: Dict[str, List[int]] = {}
    for node in sorted(found):
        for path in found[node].paths:
            owners.setdefault(path, []).append(node)
    shared: Dict[int, List[str]] = {}
    for path, nodes in owners.items():
        if len(nodes) > 1 and not path.endswith("/"):
            for owner in nodes:
                shared.setdefault(owner, []).append(path)
    hashed = coordinator.ask({node: HashResults(paths) for node, paths in shared.items()}, Digests)
    digests = {node: answer.digests for node, answer in hashed.items()}
    # Where the job names its output, HTCondor sends every node's file to the one name, in any order.
    names, clashes = settle(owners, digests, rename_all=job.names_output)
    folders = [path for path in owners if path.endswith("/")] if job.names_output else []
    senders = [node for node in found if found[node].paths or folders or coordinator.options.batch]
    delivered = coordinator.ask({node: Deliver(names.get(node, {}), folders) for node in senders}, Delivered)
    ledger.clashes += [path for path, _ in clashes]
    notes = few(
        [f"the nodes wrote different content to {path}: see also {_some(its)}" for path, its in clashes]
    )
    for node, answer in sorted(delivered.items()):
        ledger.add(node, {}, answer.clashes)
        notes += [f"{job.name(node)}: {note}" for note in few(answer.notes)]
    ledger.notes += notes[: 4 * _MOST_TOLD]
    for note in ledger.notes:
        log_to_job(job, note)
    coordinator.check_answers()
    for node, answer in sorted(delivered.items()):
        if answer.fault:
            raise Failure(f"{job.name(node)}: {answer.fault}")
    ledger.is_whole = not discard
    failure = ledger.take_clashes(coordinator.options.allow_clash)
    if failure:
        raise failure


def few(notes: List[str]) -> List[str]:
    more = len(notes) - _MOST_TOLD
    return [*notes[:_MOST_TOLD], f"and {more} more such"] if more > 0 else notes


def _some(names: List[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def settle(
    owners: Dict[str, List[int]], digests: Dict[int, Dict[str, str]], rename_all: bool = False
) -> Tuple[Dict[int, Names], List[Tuple[str, List[str]]]]:
    """For each node, the files to drop or rename. Also each name that clashed, with the names made for it.

    A folder keeps its name, and so does the file of the first node. Equal files are sent once.
    """
    taken: Set[str] = {path.rstrip("/") for path in owners}
    names: Dict[int, Names] = {}
    clashes = []
    for path, nodes in owners.items():
        if path.endswith("/"):
            continue
        versions: Dict[object, int] = {}
        for node in nodes:
            if versions.setdefault(digests.get(node, {}).get(path, node), node) != node:
                names.setdefault(node, {})[path] = None
        keeps_name = path + "/" not in owners and not (rename_all and len(versions) > 1)
        others = []
        for node in list(versions.values())[1 if keeps_name else 0 :]:
            name = f"{path}.node{node}"
            while name in taken:
                name += "_"
            taken.add(name)
            names.setdefault(node, {})[path] = name
            others.append(name)
        if others:
            clashes.append((path, others))
    return names, clashes
