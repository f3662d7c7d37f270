"""A profile gives the script's own lines."""
# test: ranks=2 flags=--profile expect="profiled.py:7 "

from mpi4py import MPI

for _ in range(3):
    MPI.COMM_WORLD.Barrier()
