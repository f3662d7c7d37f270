/* A rank sends, finalizes and exits with input unread, long before its messages are received. */
// test: networks=tcp,ofi,strict
#include "check.h"
#include <unistd.h>

enum { MESSAGES = 50, INTS = 1000 };

int main(int argc, char **argv) {
    int rank, data[INTS] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Sendrecv_replace(data, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int message = 0; rank == 1 && message < 4; message++) {
        MPI_Send(data, 1, MPI_INT, 0, 99, MPI_COMM_WORLD);
        usleep(50000);
    }
    for (int message = 0; message < MESSAGES; message++) {
        data[INTS - 1] = rank == 0 ? message : -1;
        if (rank == 0) MPI_Send(data, INTS, MPI_INT, 1, 1, MPI_COMM_WORLD);
        else MPI_Recv(data, INTS, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(data[INTS - 1], message);
    }
    MPI_Finalize();
}
