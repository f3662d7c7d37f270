/* Messages never overtake, whatever mix of sizes, wildcards and probes takes them, and however
 * little room the receiver gives to those that it has not asked for yet. */
// test: ranks=2,4
// test: ranks=2,4 env=CAMPION_UNEXPECTED_BUDGET=2K
// test: ranks=3 env=CAMPION_UNEXPECTED_BUDGET=40K
// test: ranks=3 networks=tcp,strict env=CAMPION_UNEXPECTED_BUDGET=40K
#include "pattern.h"

enum { MESSAGES = 1500, TAGS = 7, LARGEST = 70000 / sizeof(int), BATCH = 5 };

static unsigned mixed(unsigned value) { return (value * 2654435761u >> 7) * 2246822519u >> 9; }
static int tag_of(int source, int number) { return mixed(number * 64 + source) % TAGS; }
static int ints_of(int number) { return mixed(number) % 50 == 0 ? LARGEST : mixed(number) % 9 == 0 ? 1500 : 1; }

static char (*taken)[MESSAGES];

/* The oldest message of a source that a receive with this tag may have, or MESSAGES. */
static int oldest(int source, int tag) {
    int number = 0;
    while (number < MESSAGES && (taken[source][number] || (tag != MPI_ANY_TAG && tag_of(source, number) != tag))) number++;
    return number;
}

static void check_arrival(const int *data, const MPI_Status *status, int tag) {
    int source = status->MPI_SOURCE, number = oldest(source, tag);
    CHECK_EQ(data[0], number);
    CHECK(status->MPI_TAG == tag_of(source, number) && count_of(status, MPI_INT) == ints_of(number));
    taken[source][number] = 1;
}

static void receive_all(void) {
    static int data[BATCH][LARGEST];
    taken = calloc(ranks, MESSAGES);
    for (unsigned turn = 0, left = MESSAGES * (ranks - 1); left > 0; turn++) {
        int source = 1 + mixed(turn) % (ranks - 1), tag = mixed(turn + 1) % (TAGS + 2), flag = 0;
        /* Low tags are asked for first, so that the wanted messages lie far back. */
        tag = tag >= TAGS ? MPI_ANY_TAG : left > MESSAGES ? tag / 3 : tag;
        if (oldest(source, tag) == MESSAGES) tag = MPI_ANY_TAG;
        if (oldest(source, tag) == MESSAGES) continue;
        int from = mixed(turn + 2) % 3 ? source : MPI_ANY_SOURCE, way = mixed(turn + 3) % 4, more = 0;
        MPI_Status statuses[BATCH];
        MPI_Request requests[BATCH];
        MPI_Message message;
        for (int number = 0; number < MESSAGES; number++) more += !taken[source][number];
        if (way == 0 && more >= BATCH) {
            for (int k = 0; k < BATCH; k++) MPI_Irecv(data[k], LARGEST, MPI_INT, source, k ? MPI_ANY_TAG : tag, WORLD, &requests[k]);
            MPI_Waitall(BATCH, requests, statuses);
            for (int k = 0; k < BATCH; k++) check_arrival(data[k], &statuses[k], k ? MPI_ANY_TAG : tag);
            left -= BATCH;
            continue;
        }
        if (way == 1) {
            while (!flag) MPI_Iprobe(from, tag, WORLD, &flag, statuses);
            MPI_Recv(data, LARGEST, MPI_INT, statuses->MPI_SOURCE, statuses->MPI_TAG, WORLD, statuses);
        } else if (way == 2) {
            MPI_Mprobe(from, tag, WORLD, &message, statuses);
            MPI_Mrecv(data, LARGEST, MPI_INT, &message, statuses);
        } else {
            MPI_Recv(data, LARGEST, MPI_INT, from, tag, WORLD, statuses);
        }
        check_arrival(data[0], statuses, tag);
        left--;
    }
}

int main(void) {
    static MPI_Request sends[MESSAGES];
    start(MPI_THREAD_SINGLE);
    for (int number = 0; rank > 0 && number < MESSAGES; number++) {
        int *data = calloc(ints_of(number), sizeof(int));
        data[0] = number;
        MPI_Isend(data, ints_of(number), MPI_INT, 0, tag_of(rank, number), WORLD, &sends[number]);
        /* Slow enough to hear of a pause while sends remain. */
        if (number % 100 == 0) MPI_Barrier(WORLD);
    }
    for (int number = 0; rank == 0 && number < MESSAGES; number += 100) MPI_Barrier(WORLD);
    if (rank == 0) receive_all();
    else MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
    MPI_Finalize();
}
