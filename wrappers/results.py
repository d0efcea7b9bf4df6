"""Node 0's part in bringing results back: no file may take the place of another node's."""

from typing import Dict, List, Set, Tuple

from .coordinator import Coordinator
from .log import log_to_job
from .messages import Deliver, Delivered, Digests, FindResults, HashResults, Names, Results

_MOST_TOLD = 5


def bring_back(coordinator: Coordinator, discard: bool) -> None:
    """Raises Failure if a node's results may be lost, once the others have sent theirs."""
    job = coordinator.job
    found = coordinator.ask(dict.fromkeys(coordinator.stopped, FindResults(discard)), Results)
    owners: Dict[str, List[int]] = {}
    for node in sorted(found):
        for path in found[node].paths:
            owners.setdefault(path, []).append(node)
    shared: Dict[int, List[str]] = {}
    for path, nodes in owners.items():
        for owner in nodes if len(nodes) > 1 and not path.endswith("/") else ():
            shared.setdefault(owner, []).append(path)
    hashed = coordinator.ask({node: HashResults(paths) for node, paths in shared.items()}, Digests)
    digests = {node: answer.digests for node, answer in hashed.items()}
    # Where the job names its output, HTCondor sends every node's file to the one name, in any order.
    names, clashes = settle(owners, digests, rename_all=job.names_output)
    folders = [path for path in owners if path.endswith("/")] if job.names_output else []
    senders = [node for node in found if found[node].paths or folders]
    delivered = coordinator.ask({node: Deliver(names.get(node, {}), folders) for node in senders}, Delivered)
    for path, others in clashes[:_MOST_TOLD]:
        more = f" and {len(others) - 3} more" if len(others) > 3 else ""
        log_to_job(
            job, f"the nodes wrote different content to {path}: see also {', '.join(others[:3])}{more}"
        )
    if len(clashes) > _MOST_TOLD:
        log_to_job(job, f"and so for {len(clashes) - _MOST_TOLD} more names")
    for note in [f"{job.name(one)}: {note}" for one in sorted(delivered) for note in delivered[one].notes][
        :20
    ]:
        log_to_job(job, note)
    coordinator.check_answers()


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
        for node in list(versions.values())[keeps_name:]:
            name = f"{path}.node{node}"
            while name in taken:
                name += "_"
            taken.add(name)
            names.setdefault(node, {})[path] = name
            others.append(name)
        if others:
            clashes.append((path, others))
    return names, clashes
