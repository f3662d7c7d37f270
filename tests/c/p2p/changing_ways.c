/* Long messages stay intact while ranks try each way of moving them, and reuse each other's buffers. */
// test: ranks=2,3,7
// test: ranks=2,3,9 env=CAMPION_SINGLE_COPY=0
// test: ranks=2 env=CAMPION_SPIN_MICROSECONDS=0
// test: ranks=2 networks=tcp
#include "pattern.h"
#include <unistd.h>

/* Enough for a trial of the other way, at any size. */
enum { ROUNDS = 60, LONGEST = 700001 };
enum { ONE_WAY, BACK_AND_FORTH, SWAP, UNEVEN_SWAP, RING, HALOS, PATTERNS };
static const int sizes[] = {120, 9000, 32768, 60000, 140000, LONGEST};
static unsigned char *source, *in;

/* Each message is another part of one long pattern. */
static unsigned char *message(int sender, int round) { return source + round * ranks + sender; }

static void receive(int from, int size, int round) {
    MPI_Recv(in, size, MPI_BYTE, from, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(!memcmp(in, message(from, round), size));
}

static void trade(int to, int size, int from, int due, int round) {
    MPI_Sendrecv(message(rank, round), size, MPI_BYTE, to, 0, in, due, MPI_BYTE, from, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(!memcmp(in, message(from, round), due));
}

/* Now and then a rank is late, or pauses between two looks, so that either may take over. */
static void trade_halos(int size, int round) {
    int sides[] = {(rank + 1) % ranks, (rank + ranks - 1) % ranks}, done = 0;
    unsigned char *out = memcpy(malloc(size), message(rank, round), size);
    MPI_Request requests[4];
    for (int side = 0; side < 2; side++) {
        MPI_Irecv(in + side * size, size, MPI_BYTE, sides[side], side, WORLD, &requests[side]);
        MPI_Isend(out, size, MPI_BYTE, sides[!side], side, WORLD, &requests[2 + side]);
    }
    while (!done && (round + 3 * rank) % 7 < 2) MPI_Testall(4, requests, &done, MPI_STATUSES_IGNORE), usleep(round * 3);
    MPI_Waitall(2, requests + 2, MPI_STATUSES_IGNORE);
    memset(out, 0xee, size);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int side = 0; side < 2; side++) CHECK(!memcmp(in + side * size, message(sides[side], round), size));
    free(out);
}

static void converse(int pattern, int size, int round) {
    int other = rank ^ 1, leads = rank % 2 == 0;
    if (pattern == HALOS) return trade_halos(size, round);
    if (pattern == RING) return trade((rank + 1) % ranks, size, (rank + ranks - 1) % ranks, size, round);
    if (other == ranks) return;
    if (pattern == SWAP) return trade(other, size, other, size, round);
    if (pattern == UNEVEN_SWAP) return trade(other, leads ? size : size / 5, other, leads ? size / 5 : size, round);
    if (!leads) receive(other, size, round);
    if (leads || pattern == BACK_AND_FORTH) MPI_Send(message(rank, round), size, MPI_BYTE, other, 0, WORLD);
    if (leads && pattern == BACK_AND_FORTH) receive(other, size, round);
}

/* In frames, this uses up every pool while all pairs send both ways. */
static void trade_with_all(int round) {
    unsigned char *all = malloc((long)LONGEST * ranks);
    MPI_Request requests[2 * ranks];
    for (int other = 0; other < ranks; other++) {
        MPI_Irecv(all + other * LONGEST, LONGEST, MPI_BYTE, other, 1, WORLD, &requests[other]);
        MPI_Isend(message(rank, round), LONGEST, MPI_BYTE, other, 1, WORLD, &requests[ranks + other]);
    }
    MPI_Waitall(2 * ranks, requests, MPI_STATUSES_IGNORE);
    for (int other = 0; other < ranks; other++) CHECK(!memcmp(all + other * LONGEST, message(other, round), LONGEST));
    free(all);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    source = filled(LONGEST + ROUNDS * ranks, 0), in = malloc(2 * LONGEST);
    for (int s = 0; s < LENGTH(sizes); s++)
        for (int pattern = 0; pattern < PATTERNS; pattern++)
            for (int round = 0; round < ROUNDS; round++) converse(pattern, sizes[s], round);
    for (int round = 0; round < 20; round++) trade_with_all(round);
    MPI_Finalize();
}
