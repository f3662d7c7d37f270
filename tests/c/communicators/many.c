// Many communicators are alive at once, and each keeps its own messages. With no argument there are 100,000.
// test: ranks=2 args=5000
#include "check.h"

enum { MOST = 100000, BATCH = 1000 };
static MPI_Comm comms[MOST];
static MPI_Request requests[BATCH];

int main(int argc, char **argv) {
    int rank, count = argc > 1 ? atoi(argv[1]) : MOST;
    CHECK(count <= MOST && count % BATCH == 0);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    /* With this, the two ranks number their contexts differently. */
    if (rank == 0) MPI_Comm_dup(MPI_COMM_SELF, &comms[0]);
    for (int i = 0; i < count; i++) {
        MPI_Comm_idup(MPI_COMM_WORLD, &comms[i], &requests[i % BATCH]);
        for (int k = 0; (i + 1) % BATCH == 0 && k < BATCH; k++) MPI_Wait(&requests[k], MPI_STATUS_IGNORE);
    }
    for (int i = 0; i < count; i += 101) {
        int mirror = count / 101 * 101 - i, value = -1;
        if (rank == 0) MPI_Send(&i, 1, MPI_INT, 1, 0, comms[i]);
        else MPI_Recv(&value, 1, MPI_INT, 0, 0, comms[mirror], MPI_STATUS_IGNORE);
        CHECK(rank == 0 || value == mirror);
    }
    for (int i = 0; i < count; i++) MPI_Comm_free(&comms[i]);
    MPI_Finalize();
}
