/* Generalized requests: when their callbacks run, and what becomes of their errors. */
// test: ranks=1 abi=both
#include "pattern.h"

typedef struct {
    MPI_Request request, *awaited;
    int turns, fails, queries, frees, cancels;
} State;

static int query(void *state, MPI_Status *status) {
    ((State *)state)->queries++;
    MPI_Status_set_tag(status, 42);
    MPI_Status_set_source(status, 7);
    return MPI_Status_set_cancelled(status, ((State *)state)->cancels);
}
static int release(void *state) { return ((State *)state)->frees++; }
static int cancel(void *state, int complete) { return ((State *)state)->cancels++ + complete; }

static int progress(void *argument) {
    State *state = argument;
    CHECK(state->turns > 0);
    for (int done = !state->awaited; !done;) MPI_Test(state->awaited, &done, MPI_STATUS_IGNORE);
    return --state->turns ? MPI_SUCCESS : state->fails ? state->fails : MPI_Grequest_complete(state->request);
}
static int poll(void *state, MPI_Status *status) { return progress(state); }

static MPI_Request advancing(State *state) {
    MPIX_Grequest_start_progress(progress, query, release, cancel, state, &state->request);
    return state->request;
}

int main(void) {
    MPI_Request request, other;
    MPI_Status status;
    int flag, value;
    start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);

    State plain = {0};
    MPI_Grequest_start(query, release, cancel, &plain, &request);
    CHECK(!MPI_Test(&request, &flag, &status) && !flag && !MPI_Cancel(&request) && !MPI_Grequest_complete(request));
    CHECK(!MPI_Request_get_status(request, &flag, &status) && flag && plain.queries == 1 && !plain.frees);
    CHECK(!MPI_Status_get_tag(&status, &value) && value == 42 && !MPI_Status_get_source(&status, &value) && value == 7);
    CHECK(!MPI_Status_set_error(&status, 3) && !MPI_Status_get_error(&status, &value) && value == 3);
    CHECK(was_cancelled(&request) && plain.queries == 2 && plain.frees == 1);

    State freed = {0};
    MPI_Grequest_start(query, release, cancel, &freed, &request);
    other = request;
    CHECK(!MPI_Request_free(&request) && !freed.frees && !MPI_Grequest_complete(other));
    CHECK(freed.frees == 1 && !freed.queries);

    State tested = {.turns = 3};
    request = advancing(&tested);
    for (int turn = 2; turn >= 0; turn--) CHECK(!MPI_Test(&request, &flag, &status) && tested.turns == turn && flag == !turn);

    State failing = {.turns = 5, .fails = MPI_ERR_IO};
    request = advancing(&failing);
    CHECK(MPI_Wait(&request, &status) == MPI_ERR_IO && failing.frees == 1);

    /* One operation's progress function waits, by testing, for another's. */
    State outer = {.turns = 1, .awaited = &other}, inner = {.turns = 4};
    request = advancing(&outer);
    MPIX_Grequest_start(query, release, cancel, poll, NULL, &inner, &inner.request);
    other = inner.request;
    CHECK(!MPI_Wait(&request, &status) && outer.frees == 1 && inner.frees == 1);
    MPI_Finalize();
}
