// Heat spreads along a rod that is shared among the ranks. Each step swaps the edge cells with both
// neighbours, and at the end the result is held against the exact solution.
// test: ranks=1,4 abi=both expect="agrees with the exact solution"
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 1000, STEPS = 2000 };

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size > CELLS) MPI_Abort(MPI_COMM_WORLD, 2);

    // This rank has cells first + 1 to first + count, and a copy of one more on each side.
    int first = rank * CELLS / size, count = (rank + 1) * CELLS / size - first;
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL, right = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    double *now = calloc(count + 2, sizeof(double)), *next = calloc(count + 2, sizeof(double));
    double wave = 9 * acos(-1) / (CELLS + 1);
    for (int i = 1; i <= count; i++) now[i] = sin(wave * (first + i));

    double start = MPI_Wtime();
    for (int step = 0; step < STEPS; step++) {
        MPI_Sendrecv(&now[1], 1, MPI_DOUBLE, left, 0, &now[count + 1], 1, MPI_DOUBLE, right, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(&now[count], 1, MPI_DOUBLE, right, 1, &now[0], 1, MPI_DOUBLE, left, 1,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 1; i <= count; i++) next[i] = (now[i - 1] + 2 * now[i] + now[i + 1]) / 4;
        double *old = now;
        now = next;
        next = old;
    }

    // A sine wave keeps its shape, and shrinks by the same factor in every step.
    double height = pow((1 + cos(wave)) / 2, STEPS), error = 0;
    for (int i = 1; i <= count; i++) error = fmax(error, fabs(now[i] - height * sin(wave * (first + i))));
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);

    int agrees = error < 1e-10;
    if (rank == 0)
        printf("%d steps on %d ranks took %.1f ms. The peak fell from 1 to %.4f, which %s the exact solution (error %.1e).\n",
               STEPS, size, 1e3 * (MPI_Wtime() - start), height, agrees ? "agrees with" : "DIFFERS from", error);
    free(now);
    free(next);
    MPI_Finalize();
    return !agrees;
}
