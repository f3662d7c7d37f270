/* Senders take turns at a wildcard, however much one of them has sent, and a probe agrees with the next receive. */
// test: ranks=4 networks=none,tcp,ofi
// test: ranks=4 args=unread networks=none
#include "../progress/absence.h"
#include "counters.h"

enum { FLOOD = 300, FEW = 10, TAG = 5 };

static int share_of(int sender) { return sender == 1 ? FLOOD : FEW; }

/* Gives the longest that any sender has waited for its turn, in messages. */
static int serve(int total, int tag) {
    int taken[4] = {0}, last_turn[4] = {0}, longest = 0, number;
    for (int turn = 1; turn <= total; turn++) {
        MPI_Status found = {0}, again, status;
        if (turn % 3 == 0) {
            MPI_Probe(MPI_ANY_SOURCE, tag, WORLD, &found);
            MPI_Probe(MPI_ANY_SOURCE, tag, WORLD, &again);
            CHECK_EQ(again.MPI_SOURCE, found.MPI_SOURCE);
        }
        MPI_Recv(&number, 1, MPI_INT, MPI_ANY_SOURCE, turn % 6 ? tag : found.MPI_TAG, WORLD, &status);
        int sender = status.MPI_SOURCE;
        if (turn % 3 == 0) CHECK_EQ(sender, found.MPI_SOURCE);
        CHECK_EQ(number, taken[sender]++);
        if (turn - last_turn[sender] > longest) longest = turn - last_turn[sender];
        last_turn[sender] = turn;
    }
    return longest;
}

int main(int argc, char **argv) {
    start(MPI_THREAD_SINGLE);
    Variable waiting = variable("unexpected_messages", MPI_T_PVAR_CLASS_LEVEL);
    int is_unread = argc > 1, total = FLOOD + 2 * FEW, found;
    for (int round = 0; round < 2; round++) {
        if (rank == 0) {
            while (reading(waiting) < FLOOD) MPI_Iprobe(1, TAG + 1, WORLD, &found, MPI_STATUS_IGNORE);
            signal_file("2"), await_file("4");
            /* Otherwise the late ones' messages are still in their rings, behind a queue that never empties. */
            while (!is_unread && reading(waiting) < total) MPI_Iprobe(1, TAG + 1, WORLD, &found, MPI_STATUS_IGNORE);
            int longest = serve(total, round ? MPI_ANY_TAG : TAG);
            if (longest > (is_unread ? 16 : 3)) FAIL("a sender waited %d turns", longest);
            for (int other = 1; other < ranks; other++) MPI_Send(NULL, 0, MPI_INT, other, 0, WORLD);
        } else {
            if (rank > 1) await_file((char[]){'0' + rank, 0});
            for (int number = 0; number < share_of(rank); number++) MPI_Send(&number, 1, MPI_INT, 0, TAG, WORLD);
            if (rank > 1) signal_file((char[]){'1' + rank, 0});
            MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        }
    }
    if (rank == 0) for (int other = 1; other < ranks; other++) MPI_Send(NULL, 0, MPI_INT, other, 0, WORLD);
    else MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
