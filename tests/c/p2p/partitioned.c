/* Partitions become ready in any order, and the receiver cuts the message differently. */
// test: ranks=1,2 abi=both
#include "pattern.h"
#include <unistd.h>

enum { SIZE = 360000, SENT = 9, RECEIVED = 4 };

static void transfer(MPI_Datatype received_type, int received_count) {
    unsigned char *out = malloc(SIZE), *in = malloc(SIZE);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int flag;
    MPI_Psend_init(out, SENT, SIZE / SENT, MPI_BYTE, ranks - 1 - rank, 5, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, RECEIVED, received_count, received_type, ranks - 1 - rank, 5, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < 3; round++) {
        for (int place = 0; place < SIZE; place++) out[place] = byte_at(place, round);
        MPI_Startall(2, requests);
        MPI_Pready_range(6, 8, requests[0]);
        CHECK_ERROR(MPI_Pready(7, requests[0]), MPI_ERR_REQUEST, "ready already");
        CHECK_ERROR(MPI_Pready(SENT, requests[0]), MPI_ERR_ARG, "partition is 9");
        do MPI_Parrived(requests[1], RECEIVED - 1, &flag);
        while (!flag);
        CHECK_EQ(in[SIZE - 1], byte_at(SIZE - 1, round));
        MPI_Parrived(requests[1], 2, &flag);
        CHECK(!flag);
        MPI_Barrier(WORLD);
        MPI_Pready_list(5, (int[]){4, 0, 3, 1, 5}, requests[0]);
        MPI_Pready(2, requests[0]);
        CHECK_EQ(MPI_Waitall(2, requests, statuses), MPI_SUCCESS);
        CHECK(statuses[1].MPI_TAG == 5 && count_of(&statuses[1], MPI_BYTE) == SIZE);
        check_filled(in, SIZE, round);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
    free(out), free(in);
}

/* Even a partition of no bytes arrives only once it is ready. */
static void empty_partitions(void) {
    MPI_Request requests[2];
    int flag;
    MPI_Psend_init_c(NULL, 2, 0, MPI_INT, rank, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init_c(NULL, 2, 0, MPI_INT, rank, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests), MPI_Pready(0, requests[0]);
    CHECK(!MPI_Parrived(requests[1], 0, &flag) && flag && !MPI_Parrived(requests[1], 1, &flag) && !flag);
    MPI_Pready(1, requests[0]), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

/* As with MPICH, a receive may have room to spare. */
static void unequal_sizes(int room) {
    int out[6] = {1, 2, 3, 4, 5, 6}, in[12] = {0}, flag;
    MPI_Request requests[2];
    MPI_Status status;
    MPI_Psend_init_c(out, 2, 3, MPI_INT, rank, 1, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init_c(in, 4, room / 4, MPI_INT, rank, 1, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests), MPI_Pready(0, requests[0]);
    if (room > 6) CHECK(!MPI_Parrived(requests[1], 0, &flag) && flag && !MPI_Parrived(requests[1], 1, &flag) && !flag);
    /* A partition in the spare room awaits nothing. */
    if (room > 6) CHECK(!MPI_Parrived(requests[1], 3, &flag) && flag);
    MPI_Pready(1, requests[0]);
    if (room < 6) CHECK_ERROR(MPI_Wait(&requests[1], &status), MPI_ERR_TRUNCATE, "has 24 bytes, and its receive 16");
    else CHECK(!MPI_Wait(&requests[1], &status) && count_of(&status, MPI_INT) == 6 && in[5] == 6 && in[6] == 0);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

/* The sender's four partitions end inside the receiver's integers, which have gaps between them. */
static void split_elements(int ints) {
    int *out = malloc(ints * sizeof(int)), *in = calloc(2 * ints, sizeof(int));
    MPI_Request requests[2];
    MPI_Datatype spaced;
    for (int i = 0; i < ints; i++) out[i] = 0x01020304 + i;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced), MPI_Type_commit(&spaced);
    MPI_Psend_init(out, 4, ints, MPI_BYTE, ranks - 1 - rank, 2, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, 1, ints, spaced, ranks - 1 - rank, 2, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests), MPI_Pready_list(4, (int[]){3, 1, 0, 2}, requests[0]);
    CHECK_EQ(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    for (int i = 0; i < ints; i++) CHECK(in[2 * i] == out[i] && in[2 * i + 1] == 0);
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]), MPI_Type_free(&spaced);
    free(out), free(in);
}

/* A receive that is too short fails in every round, and leaves no long send waiting. */
static void too_short_again(void) {
    static char out[SIZE], in[4];
    MPI_Request requests[2];
    MPI_Psend_init(out, 2, SIZE / 2, MPI_BYTE, ranks - 1 - rank, 3, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, 1, 4, MPI_BYTE, ranks - 1 - rank, 3, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < 3; round++) {
        MPI_Startall(2, requests), MPI_Pready_range(0, 1, requests[0]);
        CHECK_ERROR(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "and its receive 4");
        CHECK_EQ(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPI_SUCCESS);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

/* Both ends are rank 0 of an intercommunicator. The answer arrives while only the send in the other direction exists. */
static void both_directions(void) {
    int out = 7 + rank, in = 0;
    MPI_Comm inter;
    MPI_Request send, receive;
    MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, 1 - rank, 0, &inter);
    MPI_Psend_init(&out, 1, 1, MPI_INT, 0, 4, inter, MPI_INFO_NULL, &send);
    MPI_Start(&send), MPI_Pready(0, send), MPI_Wait(&send, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_Request_free(&send);
    MPI_Precv_init(&in, 1, 1, MPI_INT, 0, 4, inter, MPI_INFO_NULL, &receive);
    MPI_Start(&receive);
    CHECK_EQ(MPI_Wait(&receive, MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_EQ(in, 8 - rank);
    MPI_Request_free(&receive), MPI_Comm_free(&inter);
}

/* Whichever thread has done the receiving, one test ends a round whose partitions have all arrived. */
static void arrival_completes(void) {
    enum { PARTS = 2048, EACH = 64 };
    static int data[PARTS * EACH];
    MPI_Request request;
    if (rank > 1) return;
    if (rank == 0) MPI_Psend_init(data, PARTS, EACH, MPI_INT, 1, 77, WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(data, PARTS, EACH, MPI_INT, 0, 77, WORLD, MPI_INFO_NULL, &request);
    for (int round = 0, flag; round < 30; round++) {
        MPI_Start(&request);
        if (rank == 0) {
            MPI_Pready_range(0, PARTS - 1, request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            continue;
        }
        usleep(300 * round);
        for (int part = 0; part < PARTS; part += flag) MPI_Parrived(request, part, &flag);
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        CHECK(flag);
    }
    MPI_Request_free(&request);
}

int main(void) {
    MPI_Datatype quarter;
    start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Type_contiguous(SIZE / RECEIVED, MPI_BYTE, &quarter);
    MPI_Type_commit(&quarter);
    transfer(MPI_BYTE, SIZE / RECEIVED);
    transfer(quarter, 1);
    empty_partitions();
    unequal_sizes(12), unequal_sizes(4);
    split_elements(3), split_elements(SIZE + 1);
    too_short_again();
    if (ranks == 2) both_directions(), arrival_completes();
    MPI_Finalize();
}
