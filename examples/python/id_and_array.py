"""An id and an array in one message.

Threads of each rank send rows of a table, with no lock. Rank 0 receives each straight into the row that its id names.
"""
# test: ranks=3 expect="all 16 rows are in place"

from concurrent.futures import ThreadPoolExecutor

import campion
import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
ROWS, COLUMNS = 16, 50_000


def send(row: int) -> None:
    campion.send_with_id(world, row, numpy.arange(COLUMNS) * float(row), dest=0)


if world.rank == 0:
    table = numpy.zeros((ROWS, COLUMNS))
    for _ in range(ROWS):
        campion.recv_with_id(world, lambda row, nbytes: table[row])
    assert (table == numpy.outer(numpy.arange(ROWS), numpy.arange(COLUMNS))).all()
    print(f"all {ROWS} rows are in place")
else:
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(send, range(world.rank - 1, ROWS, world.size - 1)))
