/* Check mode on receives from any source. Rank 0 always has rank 1's message before rank 2 sends its own. */
// test: args=unordered ranks=3 flags=--check status=0 expect="note: the receive or probe from any rank at check_wildcards.c:" expect="matched rank 1, but could have matched rank 2 [wildcard-race]" reject=theft
// test: args=probed ranks=3 flags=--check status=0 expect=[wildcard-race] reject=theft
// test: args=named ranks=3 flags=--check status=0 expect="could have taken the message of rank 2" expect=[wildcard-theft]
// test: args=robbed ranks=3 flags=--check status=nonzero expect="has taken the message of rank 1" expect=[wildcard-theft]
// test: args=broadcast ranks=3 flags=--check status=0 expect=[wildcard-race]
// test: args=barrier ranks=3 flags=--check reject="check:"
// test: args=relayed ranks=3 flags=--check reject="check:" networks=tcp
// test: args=synchronous ranks=3 flags=--check reject="check:"
#include "check.h"

#define WORLD MPI_COMM_WORLD
#define IS(name) (!strcmp(argv[1], name))

static void tell(int rank) {
    MPI_Send(NULL, 0, MPI_INT, rank, 9, WORLD);
}

static void hear(int rank) {
    MPI_Recv(NULL, 0, MPI_INT, rank, 9, WORLD, MPI_STATUS_IGNORE);
}

static int take(int source, int probes) {
    MPI_Status status = {.MPI_SOURCE = source};
    if (probes) MPI_Probe(source, 0, WORLD, &status);
    MPI_Recv(&source, 1, MPI_INT, status.MPI_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    return source;
}

int main(int argc, char **argv) {
    int rank, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);

    /* Only check mode makes a standard send wait for its receive, so that orders nothing. */
    if (rank == 0) CHECK_EQ(take(MPI_ANY_SOURCE, IS("probed")), 1);
    if (rank == 1) (IS("synchronous") ? MPI_Ssend : MPI_Send)(&rank, 1, MPI_INT, 0, 0, WORLD);
    if (IS("relayed") && rank == 0) tell(1);
    if (IS("relayed") && rank == 1) hear(0);
    if (rank == 1) tell(2);
    if (rank == 2) hear(1);
    if (IS("barrier")) MPI_Barrier(WORLD);
    if (IS("broadcast")) MPI_Bcast(&value, 1, MPI_INT, 2, WORLD);
    if (IS("robbed") && rank == 0) take(1, 0);
    if (rank == 2) MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    if (rank == 0) CHECK_EQ(take(IS("named") ? 2 : MPI_ANY_SOURCE, IS("probed")), 2);
    return MPI_Finalize();
}
