// A rank revokes a communicator as soon as it has it. Every other rank's constructor succeeds, and all hear of it.
// test: ranks=6
// test: ranks=6 networks=tcp
#include "check.h"

enum { DUP, IDUP, SPLIT, GROUP, FROM_GROUP, INTER, FROM_GROUPS, INTER_DUP, INTER_SPLIT, MERGE, CART, GRAPH, SHRINK, WAYS };

static int rank, size, upper;
static MPI_Comm half, inter;
static MPI_Group all, ours, theirs;

static int make(int way, MPI_Comm *made) {
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request request;
    int next = (rank + 1) % size;
    switch (way) {
    case DUP: return MPI_Comm_dup(world, made);
    case IDUP: return MPI_Comm_idup(world, made, &request) || MPI_Wait(&request, MPI_STATUS_IGNORE);
    case SPLIT: return MPI_Comm_split(world, 0, -rank, made);
    case GROUP: return MPI_Comm_create_group(world, all, 0, made);
    case FROM_GROUP: return MPI_Comm_create_from_group(all, "all", MPI_INFO_NULL, MPI_ERRORS_RETURN, made);
    case INTER: return MPI_Intercomm_create(half, 0, world, upper ? 0 : size / 2, 0, made);
    case FROM_GROUPS: return MPI_Intercomm_create_from_groups(ours, 0, theirs, 0, "both", MPI_INFO_NULL, MPI_ERRORS_RETURN, made);
    case INTER_DUP: return MPI_Comm_dup(inter, made);
    case INTER_SPLIT: return MPI_Comm_split(inter, 0, 0, made);
    case MERGE: return MPI_Intercomm_merge(inter, upper, made);
    case CART: return MPI_Cart_create(world, 1, &size, (int[]){1}, 0, made);
    case GRAPH: return MPI_Dist_graph_create(world, 1, &rank, (int[]){1}, &next, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, made);
    default: return MPIX_Comm_shrink(inter, made);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    upper = rank >= size / 2;
    MPI_Comm_split(MPI_COMM_WORLD, upper, rank, &half);
    CHECK_EQ(make(INTER, &inter), MPI_SUCCESS);
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    MPI_Comm_group(inter, &ours);
    MPI_Comm_remote_group(inter, &theirs);
    for (int round = 0; round < 30 * WAYS; round++) {
        MPI_Comm made;
        if (make(round % WAYS, &made) != MPI_SUCCESS) FAIL("constructor %d failed", round % WAYS);
        if (rank == round / WAYS % size) MPIX_Comm_revoke(made);
        CHECK_ERROR(MPI_Recv(NULL, 0, MPI_INT, 0, 0, made, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED, "revoked");
        CHECK_ERROR(MPI_Barrier(made), MPIX_ERR_REVOKED, "revoked");
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Comm_free(&made);
    }
    MPI_Finalize();
}
