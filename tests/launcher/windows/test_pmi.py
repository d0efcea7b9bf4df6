"""The PMI server, with sockets in place of ranks."""

import socket

from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.launcher.windows.pmi import PmiBarriers, PmiServer, process_mapping


class Rank:
    def __init__(self, variables):
        host, port = variables["PMI_PORT"].split(":")
        self.stream = socket.create_connection((host, int(port)), 30).makefile("rw")
        self.say(f"initack pmiid={variables['PMI_ID']}")
        self.greeting = [self.stream.readline() for _ in range(4)]

    def say(self, command):
        print(f"cmd={command}", file=self.stream, flush=True)

    def ask(self, command):
        self.say(command)
        return self.stream.readline().split()


def test_ranks_of_two_nodes_see_each_others_values_after_a_barrier():
    barriers = PmiBarriers(2, lambda message: [server.release(message) for server in servers])
    servers = [PmiServer([1, 1], barriers.enter) for _ in range(2)]
    first, second = (Rank(server.admit(rank)) for rank, server in enumerate(servers))
    assert second.greeting[1:3] == ["cmd=set size=2\n", "cmd=set rank=1\n"]
    first.ask("put kvsname=kvs_0 key=address value=a=1")
    assert "rc=-1" in second.ask("get kvsname=kvs_0 key=address")
    first.say("barrier_in")
    assert second.ask("barrier_in") == first.stream.readline().split() == ["cmd=barrier_out"]
    assert second.ask("get kvsname=kvs_0 key=address")[-1] == "value=a=1"
    second.ask("finalize")
    assert [server.unfinalized for server in servers] == [{0}, set()]


def test_an_id_that_is_wrong_or_used_gets_no_answer():
    server = PmiServer([1], print)
    variables = server.admit(0)
    assert Rank({**variables, "PMI_ID": "0"}).greeting == [""] * 4
    assert [Rank(variables).greeting[0] for _ in range(2)] == ["cmd=initack\n", ""]


@given(st.lists(st.integers(0, 3), min_size=1).filter(any))
def test_the_process_mapping_gives_each_node_its_ranks(counts):
    blocks = [map(int, block.split(",")) for block in process_mapping(counts)[9:-2].split("),(")]
    found = {first + node: ranks for first, nodes, ranks in blocks for node in range(nodes)}
    assert found == dict(enumerate(filter(None, counts)))
