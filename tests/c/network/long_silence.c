/* A rank that reads nothing for longer than the host timeout, with its socket full, is not given
 * up. Given a command, rank 0 runs it once the two are connected. */
// test: networks=tcp env=CAMPION_HOST_TIMEOUT=2
#include "check.h"
#include <unistd.h>

enum { MESSAGES = 1000, INTS = 4000 };

int main(int argc, char **argv) {
    int rank, data[INTS] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0 && argc > 1) CHECK_EQ(system(argv[1]), 0);
    if (rank == 1) sleep(3);
    for (int message = 0; message < MESSAGES; message++) {
        data[0] = rank == 0 ? message : -1;
        if (rank == 0) MPI_Send(data, INTS, MPI_INT, 1, 0, MPI_COMM_WORLD);
        else MPI_Recv(data, INTS, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(data[0], message);
    }
    MPI_Finalize();
}
