/* Every other rank floods rank 0, which polls for another tag for a while before it takes any.
 * Then the message that it wants is behind a queue of pending sends.
 * Arguments: messages from each, pending sends, the most MiB for rank 0, seconds of delay. */
// test: ranks=3 args="60000 20000 6 0.3" env=CAMPION_UNEXPECTED_BUDGET=256K networks=none,tcp
// ofi_rxm's pool of packets is touched bit by bit, up to 16 MiB.
// test: ranks=3 args="60000 20000 22 0.3" env=CAMPION_UNEXPECTED_BUDGET=256K networks=ofi,strict
#include "usage.h"

enum { FLOOD, WANTED };

int main(int argc, char **argv) {
    CHECK_EQ(argc, 5);
    long messages = atol(argv[1]), pending = atol(argv[2]), value = 0;
    start(MPI_THREAD_SINGLE);
    /* A network's own buffers come with its connections. */
    for (int other = 0; other < ranks; other++) MPI_Bcast(&value, 1, MPI_LONG, other, WORLD);
    MPI_Barrier(WORLD);
    long before = kib_of("VmHWM");
    double began = MPI_Wtime();
    for (value = 0; rank > 0 && value < messages; value++) MPI_Send(&value, 1, MPI_LONG, 0, FLOOD, WORLD);
    if (rank == 0) {
        long *next = calloc(ranks, sizeof *next);
        MPI_Status status;
        for (int flag; MPI_Wtime() - began < atof(argv[4]);) MPI_Iprobe(MPI_ANY_SOURCE, WANTED, WORLD, &flag, &status);
        /* First all of one sender, with the others waiting; then whoever comes. */
        for (long got = 0; got < messages * (ranks - 1); got++) {
            MPI_Recv(&value, 1, MPI_LONG, got < messages ? 1 : MPI_ANY_SOURCE, FLOOD, WORLD, &status);
            CHECK_EQ(value, next[status.MPI_SOURCE]++);
        }
    }
    MPI_Barrier(WORLD);
    if (rank == 1) {
        long *values = malloc(pending * sizeof *values);
        MPI_Request *sends = malloc(pending * sizeof *sends);
        for (long k = 0; k < pending; k++) values[k] = k, MPI_Isend(&values[k], 1, MPI_LONG, 0, FLOOD, WORLD, &sends[k]);
        MPI_Send(&pending, 1, MPI_LONG, 0, WANTED, WORLD);
        MPI_Waitall(pending, sends, MPI_STATUSES_IGNORE);
    } else if (rank == 0) {
        MPI_Recv(&value, 1, MPI_LONG, MPI_ANY_SOURCE, WANTED, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(value, pending);
        for (long k = 0; k < pending; k++) {
            MPI_Recv(&value, 1, MPI_LONG, 1, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(value, k);
        }
        long peak = kib_of("VmHWM");
        printf("flood: %ld messages from each of %d ranks in %.1f s; peak memory %ld MiB, %ld at the start\n", messages,
               ranks - 1, MPI_Wtime() - began, peak >> 10, before >> 10);
        CHECK(peak - before < atol(argv[3]) << 10);
    }
    MPI_Finalize();
}
