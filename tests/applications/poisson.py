"""Solves Poisson's equation on the unit square with PETSc's conjugate gradients, and checks the exact solution."""

import numpy as np
from petsc4py import PETSc

SIDE = 128
STEP = 1 / (SIDE + 1)

grid = PETSc.DMDA().create([SIDE, SIDE], stencil_width=1)
matrix, exact = grid.createMat(), grid.createGlobalVec()
source, solution = exact.duplicate(), exact.duplicate()
(left, right), (low, high) = grid.getRanges()
row, column = PETSc.Mat.Stencil(), PETSc.Mat.Stencil()
for j in range(low, high):
    for i in range(left, right):
        row.index = (i, j)
        for index in [(i, j), (i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)]:
            if all(0 <= at < SIDE for at in index):
                column.index = index
                matrix.setValueStencil(row, column, (4 if index == (i, j) else -1) / STEP**2)
matrix.assemble()

# Differences are exact for this polynomial, so all of the error is the solver's.
x, y = STEP * (np.mgrid[left:right, low:high] + 1)
grid.getVecArray(exact)[:, :] = x * (1 - x) * y * (1 - y)
grid.getVecArray(source)[:, :] = 2 * x * (1 - x) + 2 * y * (1 - y)

solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setType("cg")
solver.getPC().setType("bjacobi")
solver.setTolerances(rtol=1e-8)
solver.solve(source, solution)
assert solver.getConvergedReason() > 0
assert (solution - exact).norm() < 1e-7 * exact.norm()
PETSc.Sys.Print(f"result: {solver.getIterationNumber()} iterations, norm {solution.norm():.10f}")
