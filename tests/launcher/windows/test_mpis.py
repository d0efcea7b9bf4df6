"""Which of the two Windows MPIs is taken, and its command lines. These need no Windows."""

import pytest

from condor_dedicated.launcher.net.messages import Peer
from condor_dedicated.launcher.node.environment import NodeEnvironment
from condor_dedicated.launcher.node.failure import Failure
from condor_dedicated.launcher.node.network import Interface
from condor_dedicated.launcher.node.options import Options
from condor_dedicated.launcher.windows.choice import choose_mpi
from condor_dedicated.launcher.windows.environment import linked_mpis
from condor_dedicated.launcher.windows.ranks import RANK_WORDS

PEERS = [Peer(n, f"192.0.2.{n}", "", ranks, "", "", "", "") for n, ranks in ((1, 3), (2, 0), (3, 1))]


class OneNode:
    sandbox, folder, node, size = "", "", 0, 1

    def sets(self, variable):
        return False


def environment(folder, smpd, **options):
    (folder / "mpiexec.exe").touch()
    (folder / "smpd.exe").write_bytes(smpd)
    return NodeEnvironment(OneNode(), Options(["prog.exe"], prefix=str(folder), **options), None)


def test_mpich2_gets_a_passphrase_and_only_hosts_with_ranks(tmp_path):
    mpi, guessed = choose_mpi(set(), environment(tmp_path, b"MZ", ports=(5000, 5009)))
    mpi.port = 5003
    server, (launch,) = mpi.server(Interface("", "192.0.2.1", ""), {}), mpi.launch(PEERS, {})
    assert (mpi.name, guessed, " ".join(server.words[1:])) == ("mpich2", False, "-p 5003 -d 0 -noprompt")
    wanted = "-p 5003 -noprompt -wdir . -hosts 2 192.0.2.1 3 192.0.2.3 1"
    assert launch.words[1:] == [*wanted.split(), *RANK_WORDS]
    assert launch.environment == server.environment
    assert len(launch.environment["SMPD_OPTION_PHRASE"]) == 32
    assert launch.environment["SMPD_PORT_RANGE"] == "5000:5009"


def test_the_programs_dll_decides_and_a_contradiction_is_refused(tmp_path):
    (tmp_path / "prog.exe").write_bytes(b"MZ\0MSMPI.dll\0")
    linked, microsofts = linked_mpis([str(tmp_path / "prog.exe")]), "SMPD_MANAGER_PORT".encode("utf-16")
    assert choose_mpi(linked, environment(tmp_path, microsofts))[0].name == "msmpi"
    with pytest.raises(Failure, match="cannot find MS-MPI under"):
        choose_mpi(linked, environment(tmp_path, b"MZ"))
    with pytest.raises(Failure, match="is linked with MS-MPI, but --mpi says mpich2"):
        choose_mpi(linked, environment(tmp_path, microsofts, mpi="mpich"))
