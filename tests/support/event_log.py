"""Builds the text of job events, as HTCondor writes it."""


def event(number, cluster, title, *lines, node=0, proc=0):
    head = f"{number:03} ({cluster:03}.{proc:03}.{node:03}) 2026-12-25 20:47:03 {title}\n"
    return head + "".join(f"\t{line}\n" for line in lines) + "...\n"


def node_execute(cluster, node, host, proc=0):
    title = f"Node {node} executing on host: <192.0.2.12:9618?alias={host}&noUDP>"
    return event(14, cluster, title, f"SlotName: slot1_1@{host}", node=node, proc=proc)


def termination(code):
    return f"(1) Normal termination (return value {code})"
