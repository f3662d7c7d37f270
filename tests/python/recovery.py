"""mpi4py's own calls for recovery work after a death, on each ABI, with the package imported first or last."""
# test: ranks=3 flags=--survive args=first expect="recovered on 2" reject=Traceback
# test: ranks=3 flags=--survive args=last abi=openmpi expect="recovered on 2" reject=Traceback

import array
import importlib
import os
import signal
import sys
from pathlib import Path
from unittest import TestCase

if sys.argv[1] == "first":
    assert importlib.import_module("campion").Failed
MPI = importlib.import_module("mpi4py.MPI")
campion = importlib.import_module("campion")
raises, world = TestCase().assertRaises, MPI.COMM_WORLD.Dup()

world.Barrier()
if world.rank == 2:
    world.recv(source=0), world.recv(source=1)
    os.kill(os.getpid(), signal.SIGKILL)
world.send(None, 2)
with raises(campion.Failed) as caught:
    world.recv(source=2)
assert caught.exception.Get_error_class() == MPI.ERR_PROC_FAILED
assert world.Get_failed().Translate_ranks([0], world.group) == [2]
assert world.Ack_failed() == 1
assert world.Agree(6 - world.rank) == 4
flag = array.array("i", [6 - world.rank])
world.Iagree(flag).Wait()
assert flag[0] == 4

team = world.Shrink()
other, request = world.Ishrink()
request.Wait()
assert (type(team), team.size, other.allreduce(1)) == (MPI.Intracomm, 2, 2)
assert not world.Is_revoked()
team.Barrier()
if world.rank == 0:
    world.Revoke()
raises(campion.Revoked, world.recv, source=0)
with raises(MPI.Exception) as caught:
    team.send(None, 7)
assert type(caught.exception) is MPI.Exception

libraries = {line.split("/")[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "/libmpi" in line}
assert libraries == {os.path.basename(os.environ["MPI4PY_LIBMPI"])}, libraries
print("recovered on", team.allreduce(1))
