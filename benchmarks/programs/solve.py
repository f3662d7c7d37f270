"""Solves Laplace problems on a grid of 48 by 48 with PETSc's conjugate gradients, and checks each solution."""

import time

from petsc4py import PETSc

SIDE = 48
SOLVES = 60

matrix = PETSc.Mat().createAIJ([SIDE * SIDE] * 2, nnz=(5, 2))
for row in range(*matrix.getOwnershipRange()):
    y, x = divmod(row, SIDE)
    near = [
        j * SIDE + i for i, j in [(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)] if 0 <= i < SIDE and 0 <= j < SIDE
    ]
    matrix.setValues(row, [row, *near], [4] + [-1] * len(near))
matrix.assemble()
exact, source = matrix.createVecs()
solution = exact.duplicate()
solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setType("cg")
solver.getPC().setType("jacobi")
solver.setTolerances(rtol=1e-10)

PETSc.COMM_WORLD.barrier()
start = time.perf_counter()
for number in range(SOLVES):
    exact.setArray([1 + row * (number + 3) % 17 for row in range(*exact.getOwnershipRange())])
    matrix.mult(exact, source)
    solver.solve(source, solution)
    assert (solution - exact).norm() < 1e-7 * exact.norm()
PETSc.Sys.Print(f"{time.perf_counter() - start} seconds on {PETSc.COMM_WORLD.size} ranks")
