"""Neighbours that leave.

Ranks in a chain swap values with both neighbours and meet at a barrier in every iteration. Each stops at
an iteration of its own. Its neighbours go on with the last value that it sent.
"""
# test: ranks=3 expect="leaves a team of 1"

import campion
from mpi4py import MPI

world = MPI.COMM_WORLD


def iterations_of(rank: int) -> int:
    """Only the checks use another rank's number."""
    return 2 + rank * 7 % 5


def meet(team: MPI.Comm) -> MPI.Comm:
    """A barrier of the ranks that are still there."""
    while True:
        try:
            team.Barrier()
            return team
        except campion.Finalized:
            team, previous = team.Shrink(), team
            previous.Free()


team: MPI.Comm = world.Dup()
neighbours = [rank for rank in (world.rank - 1, world.rank + 1) if 0 <= rank < world.size]
latest: dict[int, int] = {}
for iteration in range(iterations_of(world.rank)):
    # To a rank that has left, these are discarded.
    sends = [world.isend(iteration, neighbour) for neighbour in neighbours]
    for neighbour in neighbours:
        try:
            latest[neighbour] = world.recv(source=neighbour)
        except campion.Finalized:
            assert neighbour in campion.finalized(world)
        assert latest[neighbour] == min(iteration, iterations_of(neighbour) - 1)
    MPI.Request.waitall(sends)
    team = meet(team)
    assert team.size == sum(iterations_of(rank) > iteration for rank in range(world.size))
print(f"rank {world.rank} leaves a team of {team.size}, with {latest} from its neighbours")
