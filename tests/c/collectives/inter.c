// Collectives between two groups of different sizes.
// test: ranks=2,5
#include "forms.h"

enum { MOST = 8, LONG = 6000 };
static int rank, size, others, low, a[MOST * LONG], b[MOST * LONG];
static MPI_Comm comm;

static void check_all(int n) {
    /* The root is the last rank of the low group. */
    int last = (low ? size : others) - 1, root = !low ? last : rank == last ? MPI_ROOT : MPI_PROC_NULL;
    RUN(Barrier, Ibarrier, comm);

    fill(a, rank, low, n);
    RUN(Bcast, Ibcast, a, n, MPI_INT, root, comm);
    CHECK_BLOCK(a, low ? rank : last, 1, n);

    fill(a, rank, 0, n);
    RUN(Gather, Igather, a, n, MPI_INT, b, n, MPI_INT, root, comm);
    for (int r = 0; root == MPI_ROOT && r < others; r++) CHECK_BLOCK(b + r * n, r, 0, n);
    fill(a, -1, 0, n);
    RUN(Scatter, Iscatter, b, n, MPI_INT, a, n, MPI_INT, root, comm);
    CHECK_BLOCK(a, low ? -1 : rank, 0, n);

    fill(a, rank, low, n);
    RUN(Allgather, Iallgather, a, n, MPI_INT, b, n, MPI_INT, comm);
    for (int r = 0; r < others; r++) CHECK_BLOCK(b + r * n, r, !low, n);

    for (int r = 0; r < others; r++) fill(a + r * n, rank, r, n);
    RUN(Alltoall, Ialltoall, a, n, MPI_INT, b, n, MPI_INT, comm);
    for (int r = 0; r < others; r++) CHECK_BLOCK(b + r * n, r, rank, n);

    fill(a, rank, 0, n);
    RUN(Reduce, Ireduce, a, b, n, MPI_INT, MPI_SUM, root, comm);
    if (root == MPI_ROOT) CHECK_SUM(b, others, 0, n);
    RUN(Reduce_scatter_block, Ireduce_scatter_block, a, b, n / size, MPI_INT, MPI_SUM, comm);
    CHECK_SUM(b, others, rank * n / size, n / size);
    RUN(Allreduce, Iallreduce, a, b, n, MPI_INT, MPI_SUM, comm);
    CHECK_SUM(b, others, 0, n);
}

int main(void) {
    MPI_Comm side;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    low = rank < size / 2;
    MPI_Comm_split(MPI_COMM_WORLD, low, 0, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, low ? size / 2 : 0, 7, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Comm_remote_size(comm, &others);
    for (form = 0; form < FORMS; form++) check_all(6), check_all(LONG);

    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Scan(a, b, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_COMM, "intercommunicator");
    CHECK_ERROR(MPI_Allreduce(MPI_IN_PLACE, b, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER, "MPI_IN_PLACE");
    MPI_Finalize();
}
