/* Receives and matched probes that need no request keep the standard's order beside those that have one. */
// test: ranks=3 abi=both networks=none,tcp
#include "pattern.h"

enum { ROUNDS = 300 };

static void send_int(int value, int to, int tag) { MPI_Send(&value, 1, MPI_INT, to, tag, WORLD); }

static int receive_int(int from, int tag, MPI_Status *status) {
    int room[5000];
    MPI_Recv(room, LENGTH(room), MPI_INT, from, tag, WORLD, status);
    return room[0];
}

static int probe_int(int from, int tag, MPI_Status *status) {
    int value;
    MPI_Message message;
    MPI_Mprobe(from, tag, WORLD, &message, status);
    MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    CHECK(message == MPI_MESSAGE_NULL);
    return value;
}

/* An earlier receive gets the first message, and one for another tag stands in nobody's way. */
static void earlier_receives_come_first(int (*take)(int, int, MPI_Status *)) {
    for (int round = 0; round < ROUNDS; round++) {
        int first, other, from = round % 2 ? 1 : MPI_ANY_SOURCE;
        MPI_Request requests[2];
        MPI_Status status;
        if (rank == 0) {
            MPI_Irecv(&other, 1, MPI_INT, MPI_ANY_SOURCE, 8, WORLD, &requests[0]);
            MPI_Irecv(&first, 1, MPI_INT, round % 3 ? 1 : MPI_ANY_SOURCE, 7, WORLD, &requests[1]);
            send_int(0, 1, 0);
            CHECK_EQ(take(from, round % 5 ? 7 : MPI_ANY_TAG, &status), 2);
            CHECK(status.MPI_SOURCE == 1 && status.MPI_TAG == 7);
            CHECK_EQ(take(from, 7, &status), 3);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
            CHECK(first == 1 && other == 4);
        } else if (rank == 1) {
            receive_int(0, 0, &status);
            for (int value = 1; value <= 4; value++) send_int(value, 0, value < 4 ? 7 : 8);
        }
    }
}

static void each_sender_stays_in_order(void) {
    int next[3] = {0};
    MPI_Status status;
    for (int k = 0; k < ROUNDS && rank > 0; k++) send_int(k, 0, k % 3);
    for (int k = 0; k < 2 * ROUNDS && rank == 0; k++) {
        int value = (k % 2 ? probe_int : receive_int)(MPI_ANY_SOURCE, MPI_ANY_TAG, &status);
        CHECK_EQ(value, next[status.MPI_SOURCE]++);
        CHECK_EQ(status.MPI_TAG, value % 3);
    }
}

static void a_message_outlives_its_communicator_but_not_its_receive(void) {
    static int data[2][100000];
    const int counts[] = {2, LENGTH(data[0])};
    MPI_Comm comm;
    MPI_Message messages[2], stale;
    MPI_Request sends[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Comm_dup(WORLD, &comm);
    for (int k = 0; k < 2; k++) {
        data[k][counts[k] - 1] = rank;
        if (rank == 1) MPI_Isend(data[k], counts[k], MPI_INT, 0, k, comm, &sends[k]);
        if (rank == 0) MPI_Mprobe(1, k, comm, &messages[k], MPI_STATUS_IGNORE);
    }
    MPI_Comm_free(&comm);
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (int k = 1; k >= 0 && rank == 0; k--) {
        stale = messages[k];
        MPI_Mrecv(data[k], counts[k], MPI_INT, &messages[k], MPI_STATUS_IGNORE);
        CHECK_EQ(data[k][counts[k] - 1], 1);
        int class;
        MPI_Error_class(MPI_Mrecv(data[k], counts[k], MPI_INT, &stale, MPI_STATUS_IGNORE), &class);
        CHECK_EQ(class, MPI_ERR_REQUEST);
    }
    MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
    MPI_Comm_free(&comm);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    earlier_receives_come_first(receive_int), MPI_Barrier(WORLD);
    earlier_receives_come_first(probe_int), MPI_Barrier(WORLD);
    each_sender_stays_in_order(), MPI_Barrier(WORLD);
    a_message_outlives_its_communicator_but_not_its_receive();
    MPI_Finalize();
}
