// Every collective, in each form, in place and not, short and long.
// test: ranks=1,2,5
// test: ranks=2 abi=standard
// test: ranks=2 flags=--check
// test: ranks=3 networks=strict
// test: ranks=6 flags="-launcher fork -hosts a:3,b:1,c:2" env=CAMPION_TCP_INTERFACES=lo
#include "forms.h"

#define WORLD MPI_COMM_WORLD
enum { MOST = 16, LONG = 17001 };
static int rank, size, in_place, a[MOST * LONG], b[MOST * LONG], counts[MOST], displs[MOST];

static void clear(int n) { memset(b, 0xff, sizeof *b * n * size); }

/* Blocks in reverse order, of which every third is empty. */
static void vary(int n, int with) {
    for (int r = 0; r < size; r++) counts[r] = (r + with) % 3 * n / 2, displs[r] = (size - 1 - r) * n;
}

static void rooted(int n, int root) {
    int stays = in_place && rank == root;
    fill(a, rank, 0, n);
    RUN(Bcast, Ibcast, a, n, MPI_INT, root, WORLD);
    CHECK_BLOCK(a, root, 0, n);

    /* What does not count on a rank is not looked at. */
    MPI_Datatype type = rank == root ? MPI_INT : MPI_DATATYPE_NULL;
    int *all = rank == root ? b : NULL, each = rank == root ? n : -1;
    clear(n), fill(stays ? b + root * n : a, rank, 0, n);
    RUN(Gather, Igather, stays ? MPI_IN_PLACE : a, n, MPI_INT, all, each, type, root, WORLD);
    for (int r = 0; all && r < size; r++) CHECK_BLOCK(b + r * n, r, 0, n);
    fill(a, -1, 0, n);
    RUN(Scatter, Iscatter, all, each, type, stays ? MPI_IN_PLACE : a, n, MPI_INT, root, WORLD);
    CHECK_BLOCK(a, stays ? -1 : rank, 0, n);

    clear(n), vary(n, 1), fill(stays ? b + displs[root] : a, rank, 0, n);
    int mine = counts[rank];
    RUN(Gatherv, Igatherv, stays ? MPI_IN_PLACE : a, mine, MPI_INT, all, counts, displs, type, root, WORLD);
    for (int r = 0; all && r < size; r++) CHECK_BLOCK(b + displs[r], r, 0, counts[r]);
    fill(a, -1, 0, n);
    RUN(Scatterv, Iscatterv, all, counts, displs, type, stays ? MPI_IN_PLACE : a, mine, MPI_INT, root, WORLD);
    CHECK_BLOCK(a, stays ? -1 : rank, 0, mine);

    fill(stays ? b : a, rank, 0, n);
    RUN(Reduce, Ireduce, stays ? MPI_IN_PLACE : a, all, n, MPI_INT, MPI_SUM, root, WORLD);
    if (all) CHECK_SUM(b, size, 0, n);
}

static void everyone(int n) {
    void *from = in_place ? MPI_IN_PLACE : a;
    int *input = in_place ? b : a;
    RUN(Barrier, Ibarrier, WORLD);

    clear(n), fill(in_place ? b + rank * n : a, rank, 0, n);
    RUN(Allgather, Iallgather, from, n, MPI_INT, b, n, MPI_INT, WORLD);
    for (int r = 0; r < size; r++) CHECK_BLOCK(b + r * n, r, 0, n);

    clear(n), vary(n, 1), fill(in_place ? b + displs[rank] : a, rank, 0, n);
    RUN(Allgatherv, Iallgatherv, from, counts[rank], MPI_INT, b, counts, displs, MPI_INT, WORLD);
    for (int r = 0; r < size; r++) CHECK_BLOCK(b + displs[r], r, 0, counts[r]);

    for (int r = 0; r < size; r++) fill(input + r * n, rank, r, n);
    RUN(Alltoall, Ialltoall, from, n, MPI_INT, b, n, MPI_INT, WORLD);
    for (int r = 0; r < size; r++) CHECK_BLOCK(b + r * n, r, rank, n);

    clear(n), vary(n, rank);
    for (int r = 0; r < size; r++) fill(input + displs[r], rank, r, n);
    RUN(Alltoallv, Ialltoallv, from, counts, displs, MPI_INT, b, counts, displs, MPI_INT, WORLD);
    for (int r = 0; r < size; r++) CHECK_BLOCK(b + displs[r], r, rank, counts[r]);

    MPI_Datatype types[MOST];
    int bytes[MOST];
    clear(n);
    for (int r = 0; r < size; r++) {
        fill(input + displs[r], rank, r, n);
        types[r] = counts[r] ? MPI_INT : MPI_DATATYPE_NULL, bytes[r] = displs[r] * sizeof(int);
    }
    RUN(Alltoallw, Ialltoallw, from, counts, bytes, types, b, counts, bytes, types, WORLD);
    for (int r = 0; r < size; r++) CHECK_BLOCK(b + displs[r], r, rank, counts[r]);

    fill(input, rank, 0, n);
    RUN(Allreduce, Iallreduce, from, b, n, MPI_INT, MPI_SUM, WORLD);
    CHECK_SUM(b, size, 0, n);

    fill(input, rank, 0, n * size);
    RUN(Reduce_scatter_block, Ireduce_scatter_block, from, b, n, MPI_INT, MPI_SUM, WORLD);
    CHECK_SUM(b, size, rank * n, n);

    int first = 0;
    vary(n, 1), fill(input, rank, 0, n * size);
    for (int r = 0; r < rank; r++) first += counts[r];
    RUN(Reduce_scatter, Ireduce_scatter, from, b, counts, MPI_INT, MPI_SUM, WORLD);
    CHECK_SUM(b, size, first, counts[rank]);

    fill(input, rank, 0, n);
    RUN(Scan, Iscan, from, b, n, MPI_INT, MPI_SUM, WORLD);
    CHECK_SUM(b, rank + 1, 0, n);

    fill(input, rank, 0, n);
    RUN(Exscan, Iexscan, from, rank || in_place ? b : NULL, n, MPI_INT, MPI_SUM, WORLD);
    if (rank) CHECK_SUM(b, rank, 0, n);
}

static void large_counts(void) {
    MPI_Count wide_counts[MOST];
    MPI_Aint wide_displs[MOST];
    for (int r = 0; r < size; r++) wide_counts[r] = 2, wide_displs[r] = 3 * r;
    clear(3), fill(a, rank, 0, 2);
    MPI_Allgatherv_c(a, 2, MPI_INT, b, wide_counts, wide_displs, MPI_INT, WORLD);
    for (int r = 0; r < size; r++) CHECK_BLOCK(b + 3 * r, r, 0, 2);
}

/* Persistent collectives start in any order, again and again, among non-blocking ones. */
static void interleaved(void) {
    int values[3];
    MPI_Request requests[3];
    for (int i = 0; i < 2; i++)
        MPI_Allreduce_init(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[i]);
    for (int round = 0; round < 5; round++) {
        for (int i = 0; i < 3; i++) values[i] = round + 10 * i;
        MPI_Start(&requests[rank % 2]);
        MPI_Iallreduce(MPI_IN_PLACE, &values[2], 1, MPI_INT, MPI_SUM, WORLD, &requests[2]);
        MPI_Start(&requests[1 - rank % 2]);
        MPI_Barrier(WORLD);
        for (int i = 0; i < 3; i++) {
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
            CHECK_EQ(values[i], size * (round + 10 * i));
        }
    }
    for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(size <= MOST);
    for (form = 0; form < FORMS; form++) {
        for (in_place = 0; in_place < 2; in_place++) {
            int lengths[] = {0, 3, LONG};
            for (int k = 0; k < 3; k++) rooted(lengths[k], (form + k) % size), everyone(lengths[k]);
        }
    }
    large_counts();
    interleaved();
    MPI_Finalize();
}
