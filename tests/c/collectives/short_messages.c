/* A rank that gives too little causes an error, and never a result of stale or shifted bytes. */
// test: ranks=10 flags="-launcher fork -hosts a:5,b:5" env=CAMPION_TCP_INTERFACES=lo
#include "check.h"

#define WORLD MPI_COMM_WORLD
#define IS_SHORT_AT(who, call) \
    do { \
        if (rank == (who)) CHECK_ERROR(call, MPI_ERR_COUNT, "matching counts"); \
        else call; \
    } while (0)
enum { RANKS = 10, LONG = 1 << 16 };
static int rank, given[LONG], got[LONG];

/* One rank has room for two items where the others have one. */
static int roomy(int who) { return rank == who ? 2 : 1; }

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank), MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    IS_SHORT_AT(0, MPI_Reduce(given, got, roomy(0), MPI_INT, MPI_SUM, 0, WORLD));
    IS_SHORT_AT(0, MPI_Allreduce(given, got, roomy(0), MPI_INT, MPI_SUM, WORLD));
    IS_SHORT_AT(0, MPI_Reduce_scatter_block(given, got, roomy(0), MPI_INT, MPI_SUM, WORLD));
    IS_SHORT_AT(RANKS - 1, MPI_Scan(given, got, roomy(RANKS - 1), MPI_INT, MPI_SUM, WORLD));
    IS_SHORT_AT(RANKS - 1, MPI_Exscan(given, got, roomy(RANKS - 1), MPI_INT, MPI_SUM, WORLD));
    IS_SHORT_AT(0, MPI_Gather(given, 1, MPI_INT, got, 2, MPI_INT, 0, WORLD));
    IS_SHORT_AT(5, MPI_Scatter(given, 1, MPI_INT, got, 2, MPI_INT, 0, WORLD));
    IS_SHORT_AT(0, MPI_Allgather(given, 1, MPI_INT, got, roomy(0), MPI_INT, WORLD));
    IS_SHORT_AT(0, MPI_Alltoall(given, 1, MPI_INT, got, roomy(0), MPI_INT, WORLD));

    MPI_Comm pair;
    MPI_Comm_split(WORLD, rank < 2 ? 0 : MPI_UNDEFINED, 0, &pair);
    if (rank < 2) IS_SHORT_AT(0, MPI_Reduce(given, got, LONG - rank, MPI_INT, MPI_SUM, 0, pair));

    /* Blocks that travel alone keep their places. */
    if (rank < 2) CHECK_EQ(MPI_Gather(&(int){7 + rank}, 1, MPI_INT, got, 2, MPI_INT, 0, pair), MPI_SUCCESS);
    if (rank == 0) CHECK(got[0] == 7 && got[2] == 8);
    CHECK(MPI_Allreduce(&rank, got, 1, MPI_INT, MPI_SUM, WORLD) == MPI_SUCCESS && got[0] == 45);
    return MPI_Finalize();
}
