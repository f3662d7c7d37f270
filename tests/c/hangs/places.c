/* Reports give the program's lines: of the call, of its callers, and of where a communicator was made. */
// test: args=deadlock status=1 expect="MPI_Recv at places.c:12 waits for a message from rank 1 with tag 0 on a communicator of 2 made at places.c:20" expect="called from main at places.c:24"
// test: args=tag status=nonzero expect="has finalized, so the receive with tag 0 can never complete; near miss: a message from that source is waiting, but has tag 5" expect="called at places.c:12"
// test: args=partition status=1 expect="MPI_Recv at places.c:12" reject="near miss"
// test: args=partition-early status=1 expect="MPI_Recv at places.c:12" reject="near miss"
#include "check.h"
#include <string.h>
static int rank, values[2];

__attribute__((noinline)) static void receive(MPI_Comm comm) {
    int value;
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, comm, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    MPI_Comm comm;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    if (strstr(argv[1], "partition") && rank == 1) /* The first partition's message has tag 0. */
        MPI_Psend_init(values, 2, 1, MPI_INT, 0, 7, comm, MPI_INFO_NULL, &request), MPI_Start(&request), MPI_Pready(0, request);
    if (!strcmp(argv[1], "partition") && rank == 0) MPI_Precv_init(values, 2, 1, MPI_INT, 1, 7, comm, MPI_INFO_NULL, &request);
    if (strcmp(argv[1], "tag") || rank == 0) receive(comm);
    MPI_Send(values, 1, MPI_INT, 0, 5, comm);
    MPI_Finalize();
}
