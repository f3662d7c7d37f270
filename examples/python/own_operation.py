"""A non-blocking operation of one's own, with no thread.

An allreduce is written as a generator. Several run at once, beside a receive of any source and tag
that must not see their messages.
"""
# test: ranks=3 expect="all sums are right, on one thread"

import threading
from collections.abc import Generator

import campion
import numpy
from mpi4py import MPI
from numpy.typing import NDArray

Array = NDArray[numpy.float64]
world = MPI.COMM_WORLD


def ring_sum(items: Array, parent: MPI.Intracomm) -> Generator[list[MPI.Request], None, Array]:
    """Sums all ranks' items, by passing each rank's once around a ring."""
    comm, sums = campion.private(parent), items.copy()
    for _ in range(comm.size - 1):
        arrived = numpy.empty_like(items)
        yield [comm.Isend(items, (comm.rank + 1) % comm.size), comm.Irecv(arrived, (comm.rank - 1) % comm.size)]
        assert threading.current_thread() is threading.main_thread()
        sums += arrived
        items = arrived
    comm.Free()
    return sums


stray = world.irecv()
operations = [campion.start(ring_sum(numpy.full(8**k, float(world.rank + k)), world)) for k in range(6)]
# They also go on while their rank blocks elsewhere, as rank 0 does until the others' have ended.
if world.rank > 0:
    MPI.Request.Waitall(operations)
world.Barrier()
for k, operation in enumerate(operations):
    assert (operation.result() == sum(range(world.size)) + world.size * k).all()

world.send("mine", world.rank)
assert stray.wait() == "mine"
if world.rank == 0:
    print("all sums are right, on one thread")
