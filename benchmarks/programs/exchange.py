"""Passes Python objects and NumPy arrays round a ring with mpi4py, sums and broadcasts, and checks all of it."""

import time

import numpy as np
from mpi4py.MPI import COMM_WORLD as world

STEPS = 16000 // world.size
left, right = (world.rank - 1) % world.size, (world.rank + 1) % world.size
edge, ghost, totals = np.empty(4096), np.empty(4096), np.empty(4)


def record(step: int, rank: int) -> dict[str, object]:
    return {"step": step, "rank": rank, "text": "x" * (step * 37 % 2000)}


world.Barrier()
start = time.perf_counter()
for step in range(STEPS):
    assert world.sendrecv(record(step, world.rank), right, source=left) == record(step, left)
    edge[:] = step + world.rank
    world.Sendrecv(edge, right, recvbuf=ghost, source=left)
    assert (ghost == step + left).all()
    world.Allreduce(edge[:4], totals)
    assert totals[3] == world.size * step + sum(range(world.size))
    root = step % world.size
    assert world.bcast(record(step, root) if world.rank == root else None, root) == record(step, root)
if world.rank == 0:
    print(f"{time.perf_counter() - start} seconds on {world.size} ranks")
