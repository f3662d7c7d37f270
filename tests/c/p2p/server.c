/* A server answers from one wildcard receive. Each client's messages keep their order, whatever their
 * size, and a client that never pauses keeps no other from its turn. */
// test: ranks=2,3,8
// test: ranks=4 env=CAMPION_SPIN_MICROSECONDS=0
#include "pattern.h"

enum { REQUEST, ANSWER, ASIDE, NOISE, ROUNDS = 600, LONGEST = 20000 };
static const int sizes[] = {8, 8, 16, 17, 48, 49, 300, 4096, 8, LONGEST};

static void serve(void) {
    int rounds[8] = {0}, aside;
    unsigned char *in = malloc(LONGEST);
    for (int served = 0; served < ROUNDS * (ranks - 1); served++) {
        MPI_Status status;
        MPI_Recv(in, LONGEST, MPI_BYTE, MPI_ANY_SOURCE, REQUEST, WORLD, &status);
        int client = status.MPI_SOURCE, round = rounds[client]++, size = sizes[round % LENGTH(sizes)];
        CHECK_EQ(count_of(&status, MPI_BYTE), size);
        check_filled(in, size, round + client);
        if (round % 7 == 0) {
            MPI_Recv(&aside, 1, MPI_INT, client, ASIDE, WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(aside, round);
        }
        if (round % 3 == 0) MPI_Send(&round, 1, MPI_INT, client, ANSWER, WORLD);
    }
    free(in);
}

static void ask(void) {
    for (int round = 0, answer; round < ROUNDS; round++) {
        int size = sizes[round % LENGTH(sizes)];
        unsigned char *out = filled(size, round + rank);
        if (round % 7 == 0) MPI_Send(&round, 1, MPI_INT, 0, ASIDE, WORLD);
        MPI_Send(out, size, MPI_BYTE, 0, REQUEST, WORLD);
        free(out);
        if (round % 3 != 0) continue;
        MPI_Recv(&answer, 1, MPI_INT, 0, ANSWER, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(answer, round);
    }
}

/* Rank 1 sends until the server has heard from all the others. */
static void be_heard_through_noise(void) {
    int is_last = rank != 1;
    if (rank == 0) {
        for (int heard = 0; heard < ranks - 1; heard += is_last) {
            if (heard == ranks - 2 && is_last) MPI_Send(NULL, 0, MPI_INT, 1, ANSWER, WORLD);
            MPI_Recv(&is_last, 1, MPI_INT, MPI_ANY_SOURCE, NOISE, WORLD, MPI_STATUS_IGNORE);
        }
        return;
    }
    while (!is_last) {
        MPI_Send(&is_last, 1, MPI_INT, 0, NOISE, WORLD);
        MPI_Iprobe(0, ANSWER, WORLD, &is_last, MPI_STATUS_IGNORE);
    }
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, ANSWER, WORLD, MPI_STATUS_IGNORE);
    is_last = 1;
    MPI_Send(&is_last, 1, MPI_INT, 0, NOISE, WORLD);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    rank == 0 ? serve() : ask();
    MPI_Barrier(WORLD);
    be_heard_through_noise();
    MPI_Finalize();
}
