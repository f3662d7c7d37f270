// A collective of many pieces that meets a fault gives an error or the right result, and spoils no later one.
// test: ranks=3,5,6 flags=--survive expect=recovered
#include "check.h"
#include <signal.h>

enum { COUNT = 300000, ROUNDS = 12 };
static int a[COUNT], b[COUNT];

/* Says whether the collective succeeded. */
static int collective(MPI_Comm comm, int round) {
    int rank, size, is_sum = round % 2;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    for (int i = 0; i < COUNT; i++) a[i] = round + i, b[i] = rank ? -1 : a[i];
    if (is_sum ? MPI_Allreduce(a, b, COUNT, MPI_INT, MPI_SUM, comm) : MPI_Bcast(b, COUNT, MPI_INT, 0, comm)) return 0;
    for (int i = 0; i < COUNT; i++) CHECK_EQ(b[i], (is_sum ? size : 1) * (round + i));
    return 1;
}

int main(void) {
    int rank, size;
    MPI_Comm world = MPI_COMM_WORLD, comm;
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);

    /* Rank 0 has more to send than it may. */
    int code = MPI_Bcast(b, rank ? 40000 : 50000, MPI_INT, 0, world);
    if (rank) CHECK_ERROR(code, MPI_ERR_TRUNCATE, "rank 0");

    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm_dup(world, &comm);
        CHECK(collective(world, round));
        if (rank == round / 2 % size) MPIX_Comm_revoke(comm);
        int succeeded = collective(comm, 100 + round);
        CHECK(round % 2 == 0 || !succeeded);
        CHECK(collective(world, round + 1));
        MPI_Comm_free(&comm);
    }

    MPI_Barrier(world);
    if (rank == 1) raise(SIGKILL);
    CHECK(!collective(world, 1));
    CHECK_EQ(MPIX_Comm_shrink(world, &comm), MPI_SUCCESS);
    CHECK(collective(comm, 2) && collective(comm, 3));
    puts("recovered");
    MPI_Finalize();
}
