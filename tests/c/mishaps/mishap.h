/* What the mishaps share. They use plain MPI, so that any library can run them: see scripts/mishaps. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

int rank, size, value, values[1 << 20];
MPI_Request requests[2];

static void mishap(void);

int main(int argc, char **argv) {
#ifdef THREADS
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &value);
#else
    MPI_Init(&argc, &argv);
#endif
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    mishap();
    MPI_Finalize();
    return 0;
}
