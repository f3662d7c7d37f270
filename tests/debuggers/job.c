/* Rank 1 waits until the file `go` exists, and then aborts if it is given an argument. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("rank %d is %d\n", rank, getpid());
    while (rank == 1 && access("go", F_OK)) usleep(1000);
    if (rank == 1 && argc > 1) MPI_Abort(MPI_COMM_WORLD, 7);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
