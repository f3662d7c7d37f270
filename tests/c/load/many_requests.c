/* So many requests that a pass over them for each one would take hours. */
// test: ranks=2 networks=none args=any
// test: ranks=2 networks=none args=tags env=CAMPION_UNEXPECTED_BUDGET=256K
#include "../p2p/pattern.h"

enum { COUNT = 100000 };
static MPI_Request requests[2 * COUNT];
static int numbers[2 * COUNT], got[COUNT];

/* Sends that have left at once lie among the receives. */
static void wait_for_any(int peer) {
    int index;
    for (int k = 0; k < COUNT; k++) MPI_Irecv(got + k, 1, MPI_INT, peer, 0, WORLD, requests + k);
    for (int k = 0; k < COUNT; k++) MPI_Isend(numbers + k, 1, MPI_INT, peer, 0, WORLD, requests + COUNT + k);
    for (int k = 0; k <= 2 * COUNT; k++) {
        MPI_Waitany(2 * COUNT, requests, &index, MPI_STATUS_IGNORE);
        CHECK_EQ(index == MPI_UNDEFINED, k == 2 * COUNT);
    }
    CHECK(!memcmp(got, numbers, sizeof got));
}

/* A paused sender holds two messages for each tag, and is asked for one of each at a time. */
static void twice_each_tag(void) {
    for (int k = 0; k < 2 * COUNT && rank == 0; k++) MPI_Isend(numbers + k, 1, MPI_INT, 1, k % COUNT, WORLD, requests + k);
    MPI_Barrier(WORLD);
    if (rank == 0) return (void)MPI_Waitall(2 * COUNT, requests, MPI_STATUSES_IGNORE);
    for (int round = 0; round < 2; round++) {
        for (int k = COUNT; k--;) MPI_Irecv(got + k, 1, MPI_INT, 0, k, WORLD, requests + k);
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
        CHECK(!memcmp(got, numbers + round * COUNT, sizeof got));
    }
}

int main(int argc, char **argv) {
    start(MPI_THREAD_SINGLE);
    for (int k = 0; k < 2 * COUNT; k++) numbers[k] = k;
    if (!strcmp(argv[1], "any")) wait_for_any(rank), wait_for_any(!rank);
    else twice_each_tag();
    MPI_Finalize();
}
