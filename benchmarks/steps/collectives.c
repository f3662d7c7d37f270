/* Steps of collectives. */
#include "steps.h"

static Word *out, *in;

void open_collectives(void) { out = allocate((long)ranks * words), in = allocate((long)ranks * words); }

/* Small whole numbers, whose sums are exact in any order. */
static void contribute(long step) {
    for (int k = 0, first = step % 1000 + rank; k < words; k++) ((double *)out)[k] = first + k;
}

static void check_sums(long step) {
    Word flaws = 0;
    for (int k = 0, first = step % 1000 * ranks + ranks * (ranks - 1) / 2; k < words; k++) {
        union { double value; Word bits; } sum = {first + (double)k * ranks};
        flaws |= in[k] ^ sum.bits;
    }
    if (flaws) wrong("a sum");
}

void allreduce(long first, long end) {
    for (long step = first; step < end; step++) {
        contribute(step);
        MPI_Allreduce(out, in, words, MPI_DOUBLE, MPI_SUM, WORLD);
        check_sums(step);
    }
}

void reduce(long first, long end) {
    for (long step = first; step < end; step++) {
        contribute(step);
        MPI_Reduce(out, in, words, MPI_DOUBLE, MPI_SUM, 0, WORLD);
        if (rank == 0) check_sums(step);
    }
}

/* The ranks take turns as the root, as the owners of a factorisation's panels do. */
void broadcast(long first, long end) {
    for (long step = first; step < end; step++) {
        int root = step % ranks;
        if (rank == root) produce(out, words, stamp(step, root, 0));
        MPI_Bcast(rank == root ? out : in, words, MPI_UINT64_T, root, WORLD);
        if (rank != root) consume(in, words, stamp(step, root, 0));
    }
}

/* Particles change owners: the ranks swap counts, up to the case's size, and then so many words. */
void alltoallv(long first, long end) {
    int sent[ranks], received[ranks], places[ranks];
    for (long step = first; step < end; step++) {
        for (int other = 0; other < ranks; other++) {
            places[other] = other * words, sent[other] = (step * 7919 + rank * 101 + other * 17) % (words + 1);
            produce(out + places[other], sent[other], stamp(step, rank, other));
        }
        MPI_Alltoall(sent, 1, MPI_INT, received, 1, MPI_INT, WORLD);
        MPI_Alltoallv(out, sent, places, MPI_UINT64_T, in, received, places, MPI_UINT64_T, WORLD);
        for (int other = 0; other < ranks; other++) {
            if (received[other] != (step * 7919 + other * 101 + rank * 17) % (words + 1)) wrong("a count");
            consume(in + places[other], received[other], stamp(step, other, rank));
        }
    }
}
