/* A wait for one sender's message leaves the next step's messages in their rings, where they need no copy. */
// test: ranks=3 networks=none
#include "../progress/absence.h"
#include "counters.h"

enum { ROUNDS = 40, STEPS = 2 };

int main(void) {
    start(MPI_THREAD_SINGLE);
    Variable waiting = variable("unexpected_messages", MPI_T_PVAR_CLASS_LEVEL);
    const char *sent[] = {"", "sent-1", "sent-2"}, *taken[] = {"", "taken-1", "taken-2"};
    int steps_with_copies = 0;
    for (int round = 0; round < ROUNDS && rank > 0; round++) {
        for (int step = 0; step < STEPS; step++) MPI_Send(&(int){step + rank}, 1, MPI_INT, 0, 0, WORLD);
        signal_file(sent[rank]), await_file(taken[rank]);
    }
    for (int round = 0; round < ROUNDS && rank == 0; round++) {
        await_file(sent[1]), await_file(sent[2]);
        for (int step = 0; step < STEPS; step++) {
            int got[2];
            MPI_Request requests[2];
            for (int k = 0; k < 2; k++) MPI_Irecv(&got[k], 1, MPI_INT, k + 1, 0, WORLD, &requests[k]);
            if (round % 2) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
            for (int k = 0; k < 2; k++) MPI_Wait(&requests[k], MPI_STATUS_IGNORE);
            CHECK(got[0] == step + 1 && got[1] == step + 2);
            steps_with_copies += step == 0 && reading(waiting) > 0;
        }
        signal_file(taken[1]), signal_file(taken[2]);
    }
    /* One wait in 128 reads all rings, so that nobody starves. */
    CHECK(steps_with_copies <= 3);
    MPI_Finalize();
}
