"""Solves Poisson's equation with FEniCSx, and checks the exact solution. An argument gives the cells on a side."""

import sys

import numpy as np
import ufl
from dolfinx import fem, mesh
from dolfinx.fem.petsc import LinearProblem
from mpi4py import MPI

side = int(sys.argv[1]) if len(sys.argv) > 1 else 32
square = mesh.create_unit_square(MPI.COMM_WORLD, side, side)
space = fem.functionspace(square, ("Lagrange", 2))
# The elements hold this polynomial, so all of the error is the solver's.
exact = fem.Function(space)
exact.interpolate(lambda x: 1 + x[0] ** 2 + 2 * x[1] ** 2)
square.topology.create_connectivity(1, 2)
boundary = fem.locate_dofs_topological(space, 1, mesh.exterior_facet_indices(square.topology))

u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
solution = LinearProblem(
    ufl.dot(ufl.grad(u), ufl.grad(v)) * ufl.dx,
    fem.Constant(square, -6.0) * v * ufl.dx,
    bcs=[fem.dirichletbc(exact, boundary)],
    petsc_options_prefix="poisson_",
    petsc_options={"ksp_type": "cg", "pc_type": "bjacobi", "ksp_rtol": 1e-12},
).solve()

error = square.comm.allreduce(np.abs(solution.x.array - exact.x.array).max(), op=MPI.MAX)
assert error < 1e-6, error
norm = solution.x.petsc_vec.norm()
if square.comm.rank == 0:
    print(f"result: norm {norm:.5f}")
