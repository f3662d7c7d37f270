"""A common mistake in FEniCSx: a norm, which is collective, is taken only by the rank that prints it."""

import time

from dolfinx import fem, la, mesh
from mpi4py import MPI

square = mesh.create_unit_square(MPI.COMM_WORLD, 16, 16)
u = fem.Function(fem.functionspace(square, ("Lagrange", 1)))
u.interpolate(lambda x: x[0] * x[1])
if square.comm.rank == 0:
    print(f"mistake at {time.time()}", flush=True)
    print("norm", la.norm(u.x))
u.x.scatter_forward()
