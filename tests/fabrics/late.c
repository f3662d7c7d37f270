/* Rank 1 computes for so many seconds before its first contact. Rank 0 then sends now and then, each time after
 * rank 1 has gone to sleep, and prints how long the answers take. It fails if their median passes a limit in ms. */
#include "check.h"
#include <unistd.h>

enum { ROUNDS = 7 };

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv) {
    int rank;
    double times[ROUNDS];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) sleep(atoi(argv[1]));
    MPI_Barrier(MPI_COMM_WORLD);
    for (int round = 0; round < ROUNDS; round++) {
        if (rank == 0) usleep(300000 + 37000 * round);
        double start = MPI_Wtime();
        if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
        times[round] = 1000 * (MPI_Wtime() - start);
    }
    qsort(times, ROUNDS, sizeof *times, ascending);
    if (rank == 0) printf("a sleeper answers in %.2f ms, at worst %.2f\n", times[ROUNDS / 2], times[ROUNDS - 1]);
    CHECK(rank == 1 || times[ROUNDS / 2] < atof(argv[2]));
    return MPI_Finalize();
}
