// Splits with arbitrary colours and keys, of one group and of two, while the ranks' contexts have different ids.
// test: ranks=3,7
// test: ranks=6 networks=tcp
#include <limits.h>

#include "check.h"

enum { MOST = 8, TURNS = 40 };

static unsigned mix(int turn, int rank, int what) { return (unsigned)(turn * 64 + rank * 2 + what + 1) * 2654435761u >> 13; }

static int colour_of(int turn, int rank) {
    int colour = mix(turn, rank, 0) % (turn % 4 + 2);
    return colour == 2 ? MPI_UNDEFINED : colour * (INT_MAX / 4);
}

static int key_of(int turn, int rank) { return (int[]){INT_MIN, -rank, 0, 0, rank, INT_MAX}[mix(turn, rank, 1) % 6]; }

/* The world ranks from `first` to `end` that have a colour, in their new order. */
static int expect(int turn, int colour, int first, int end, int *members) {
    int count = 0;
    for (int rank = first; rank < end; rank++) {
        if (colour_of(turn, rank) != colour) continue;
        int at = count++;
        for (; at > 0 && key_of(turn, members[at - 1]) > key_of(turn, rank); at--) members[at] = members[at - 1];
        members[at] = rank;
    }
    return count;
}

int main(void) {
    int rank, size, wanted[MOST], found[MOST];
    MPI_Comm half, inter, part;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int middle = size / 3, upper = rank >= middle;
    for (int i = 0; i < rank; i++) MPI_Comm_dup(MPI_COMM_SELF, &part);
    MPI_Comm_split(MPI_COMM_WORLD, upper, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, upper ? 0 : middle, 0, &inter);
    for (int turn = 0; turn < 2 * TURNS; turn++) {
        int two = turn >= TURNS, colour = colour_of(turn, rank), addressed;
        int count = expect(turn, colour, two && !upper ? middle : 0, two && upper ? middle : size, wanted);
        MPI_Comm_split(two ? inter : MPI_COMM_WORLD, colour, key_of(turn, rank), &part);
        CHECK_EQ(part == MPI_COMM_NULL, colour == MPI_UNDEFINED || count == 0);
        if (part == MPI_COMM_NULL) continue;
        (two ? MPI_Comm_remote_size : MPI_Comm_size)(part, &addressed);
        CHECK_EQ(addressed, count);
        MPI_Allgather(&rank, 1, MPI_INT, found, 1, MPI_INT, part);
        for (int i = 0; i < count; i++) CHECK_EQ(found[i], wanted[i]);
        MPI_Comm_free(&part);
    }
    MPI_Finalize();
}
