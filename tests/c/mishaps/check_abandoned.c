/* Check mode on requests that are given up, and on ready and buffered sends. */
// test: args=none flags=--check reject="check:"
// test: args=cancel flags=--check status=1 expect="MPI_Cancel is given an active partitioned request" expect=[request-active]
// test: args=free flags=--check status=1 expect="MPI_Request_free is given an active partitioned request"
// test: args=collective flags=--check status=1 expect="MPI_Request_free is given an active collective request"
// test: args=receive flags=--check status=0 expect=[receive-freed]
// test: args=ready flags=--check status=1 expect="ready send of rank 0 with tag 4" expect=[ready-send]
// test: args=type flags=--check status=1 expect="sent MPI_INT by MPI_Bsend" expect=[message-type]
// test: args=lost flags=--check status=1 expect=[message-lost]
#include "check.h"

#define IS(name) (!strcmp(argv[1], name))

int main(int argc, char **argv) {
    static char room[1 << 20];
    static int rank, value, other, many[1 << 17];
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    if (rank == 0) MPI_Psend_init(&value, 1, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(&value, 1, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0) MPI_Pready(0, request);
    if (rank == 0 && IS("cancel")) MPI_Cancel(&request);
    if (rank != 0 || !IS("free")) MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);

    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    if (IS("collective")) MPI_Request_free(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Irecv(&other, 1, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, &request);
    if (!IS("receive")) MPI_Cancel(&request);
    MPI_Request_free(&request);
    if (IS("receive")) MPI_Send(&value, 1, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD);

    if (rank == 1 && !IS("ready")) MPI_Irecv(many, 1, MPI_BYTE, 0, 4, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPI_Irsend(many, 1, MPI_BYTE, 1, 4, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1 && IS("ready")) MPI_Irecv(many, 1, MPI_BYTE, 0, 4, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    /* The buffer is still attached at the end, when the last send may well be on its way. */
    MPI_Buffer_attach(room, sizeof room);
    if (rank == 0) MPI_Bsend(&value, 1, MPI_INT, 1, 2, MPI_COMM_WORLD);
    if (rank == 0) MPI_Bsend(many, 1 << 17, MPI_INT, 1, 3, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(many, 1 << 17, MPI_INT, 0, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1 && !IS("lost"))
        MPI_Recv(&value, 1, IS("type") ? MPI_FLOAT : MPI_INT, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
