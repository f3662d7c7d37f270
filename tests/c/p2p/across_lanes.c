/* With communicators on lanes of their own, one thread still serves them all, and fairly. */
// test: ranks=2 networks=none
#include "pattern.h"

static MPI_Request own, inner;

static int query(void *state, MPI_Status *status) {
    MPI_Status_set_elements(status, MPI_BYTE, 0);
    return MPI_Status_set_cancelled(status, 0);
}
static int release(void *state) { return MPI_SUCCESS; }
static int cancel(void *state, int is_complete) { return MPI_SUCCESS; }

static int step(void *state) {
    int done;
    MPI_Test(&inner, &done, MPI_STATUS_IGNORE);
    return done ? MPI_Grequest_complete(own) : MPI_SUCCESS;
}

/* Tests an operation that tests `inner`. */
static void test_in_turn(void) {
    MPIX_Grequest_start_progress(step, query, release, cancel, NULL, &own);
    MPI_Request request = own;
    for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

/* The probes shift the count of polls, so that no step can keep missing the other lane's turn. */
static void other_lane_is_answered(MPI_Comm other, int probes) {
    int first = 0, second = 0, found;
    MPI_Request request;
    if (rank == 0) MPI_Irecv(&first, 1, MPI_INT, 1, 0, other, &request), MPI_Irecv(&second, 1, MPI_INT, 1, 0, WORLD, &inner);
    MPI_Barrier(WORLD);
    if (rank == 1) return (void)(MPI_Ssend(&ranks, 1, MPI_INT, 0, 0, other), MPI_Send(&ranks, 1, MPI_INT, 0, 0, WORLD));
    while (probes--) MPI_Iprobe(1, 9, WORLD, &found, MPI_STATUS_IGNORE);
    test_in_turn(), MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(first + second, 4);
}

static void other_lanes_task_runs(MPI_Comm other) {
    int value = rank ? 0 : 7;
    if (rank == 0) MPI_Psend_init(&value, 1, 1, MPI_INT, 1, 0, other, MPI_INFO_NULL, &inner);
    else MPI_Precv_init(&value, 1, 1, MPI_INT, 0, 0, other, MPI_INFO_NULL, &inner);
    MPI_Start(&inner);
    if (rank == 0) MPI_Pready(0, inner);
    test_in_turn(), MPI_Request_free(&inner);
    CHECK_EQ(value, 7);
}

static void lanes_take_turns(MPI_Comm *comms) {
    enum { EACH = 1000 };
    int values[4] = {0}, served[4] = {0}, index;
    MPI_Request requests[4];
    for (int c = 0; c < 4 && rank == 1; c++)
        for (int k = 0; k <= EACH; k++) MPI_Send(&k, 1, MPI_INT, 0, k == EACH, comms[c]);
    if (rank == 1) return;
    for (int c = 0; c < 4; c++) MPI_Recv(values, 1, MPI_INT, 1, 1, comms[c], MPI_STATUS_IGNORE);
    for (int c = 0; c < 4; c++) MPI_Irecv(values + c, 1, MPI_INT, 1, 0, comms[c], requests + c);
    for (int k = 0; k < 4 * EACH; k++) {
        MPI_Waitany(4, requests, &index, MPI_STATUS_IGNORE);
        CHECK_EQ(values[index], served[index]++);
        CHECK(served[index] <= k / 4 + 2);
        if (served[index] < EACH) MPI_Irecv(values + index, 1, MPI_INT, 1, 0, comms[index], requests + index);
    }
}

int main(void) {
    MPI_Comm comms[4];
    start(MPI_THREAD_MULTIPLE);
    for (int c = 0; c < 4; c++) MPI_Comm_dup(WORLD, comms + c);
    for (int round = 0; round < 16; round++) other_lane_is_answered(comms[0], round % 3);
    other_lanes_task_runs(comms[0]);
    lanes_take_turns(comms);
    MPI_Finalize();
}
