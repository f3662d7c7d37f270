/* Check mode on collectives whose ranks disagree. Rank 1 makes the mistake. */
// test: args=none ranks=1,2,5 flags=--check reject="check:"
// test: args=started ranks=3 flags=--check status=1 expect="rank 0 calls MPI_Ibcast at check_collectives.c:" expect="rank 1 calls MPI_Ireduce at check_collectives.c:" expect=[collective-call]
// test: args=form flags=--check status=1 expect="calls MPI_Ibarrier" expect="calls MPI_Barrier" expect=[collective-call]
// test: args=ragged flags=--check status=1 expect="calls MPI_Allgatherv" expect=[collective-call]
// test: args=root flags=--check status=1 expect="MPI_Bcast_init with root 1" expect=[collective-root]
// test: args=shares flags=--check status=1 expect="different receive counts" expect=[collective-size]
// test: args=short ranks=3 flags=--check status=1 expect="rank 1 sends 4 bytes, but rank 0 expects 8 bytes in MPI_Gather"
// test: args=type flags=--check status=1 expect="rank 1 sends MPI_FLOAT, but rank 0 expects MPI_INT in MPI_Igatherv" expect=[collective-type] expect=finished
// test: args=counts ranks=3 flags=--check status=1 expect="rank 2 sends 4 bytes, but rank 1 expects 8 bytes in MPI_Alltoallw"
// test: args=neighbour ranks=3 flags=--check status=1 expect="rank 1 expects 8 bytes in MPI_Neighbor_allgather"
// test: args=across ranks=3 flags=--check status=1 expect="of the other group gives" expect=[collective-size]
// test: args=missing flags=--check status=1 expect="is not called by rank 1 of MPI_COMM_WORLD" expect=[collective-missing]
// test: args=unstarted flags=--check status=nonzero expect="has finalized"
// test: args=alias flags=--check status=nonzero expect="the same memory"
#include "check.h"

#define WORLD MPI_COMM_WORLD
#define IS(name) (!strcmp(argv[1], name))
#define DOES(name) (rank == 1 && IS(name))
#define WAIT MPI_Wait(&request, MPI_STATUS_IGNORE)

int main(int argc, char **argv) {
    int rank, size, mine[16] = {0}, all[16], ones[8], counts[8], places[8], offsets[8], periodic = 1;
    MPI_Datatype types[8], pair;
    MPI_Request request;
    MPI_Comm ring, half, across;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    for (int i = 0; i < 8; i++) ones[i] = counts[i] = 1, places[i] = 2 * i, offsets[i] = 8 * i, types[i] = MPI_INT;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);

    if (DOES("started")) MPI_Ireduce(mine, all, 1, MPI_INT, MPI_SUM, 0, WORLD, &request);
    else MPI_Ibcast(mine, 1, MPI_INT, 0, WORLD, &request);
    WAIT;
    if (DOES("form")) MPI_Barrier(WORLD);
    else MPI_Ibarrier(WORLD, &request);
    WAIT;
    if (DOES("ragged")) MPI_Allgatherv(mine, 1, MPI_INT, all, ones, places, MPI_INT, WORLD);
    else MPI_Allgather(DOES("alias") ? &all[1] : mine, 1, MPI_INT, all, 1, MPI_INT, WORLD);
    MPI_Gather(mine, DOES("short") ? 1 : 2, MPI_INT, all, 1, pair, 0, WORLD);
    MPI_Scatter(mine, 1, pair, rank == 0 ? MPI_IN_PLACE : all, 2 * sizeof(int), MPI_BYTE, 0, WORLD);
    MPI_Igatherv(mine, 1, DOES("type") ? MPI_FLOAT : MPI_INT, all, ones, places, MPI_INT, 0, WORLD, &request);
    WAIT;
    if (DOES("counts")) counts[2] = 2;
    MPI_Alltoallw(mine, ones, offsets, types, all, counts, offsets, types, WORLD);
    if (DOES("shares")) counts[0] = 2, counts[1] = 0;
    MPI_Reduce_scatter(mine, all, counts, MPI_INT, MPI_SUM, WORLD);

    MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &ring);
    MPI_Neighbor_allgather(mine, 1, MPI_INT, all, DOES("neighbour") ? 2 : 1, MPI_INT, ring);
    MPI_Comm_free(&ring);
    if (size > 1) {
        MPI_Comm_split(WORLD, rank == 1, 0, &half);
        MPI_Intercomm_create(half, 0, WORLD, rank != 1, 0, &across);
        MPI_Bcast(mine, DOES("across") ? 2 : 1, MPI_INT, rank == 1 ? 0 : rank ? MPI_PROC_NULL : MPI_ROOT, across);
        MPI_Allreduce(mine, all, 1, MPI_INT, MPI_SUM, across);
        MPI_Comm_free(&across);
        MPI_Comm_free(&half);
    }
    MPI_Type_free(&pair);

    MPI_Bcast_init(mine, 1, MPI_INT, DOES("root"), WORLD, MPI_INFO_NULL, &request);
    if (!DOES("unstarted")) MPI_Start(&request);
    WAIT;
    MPI_Request_free(&request);
    if (!DOES("missing") && !IS("unstarted")) MPI_Bcast(mine, 1, MPI_INT, 0, WORLD);
    puts("finished");
    return MPI_Finalize();
}
