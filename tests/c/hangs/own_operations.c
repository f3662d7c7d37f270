/* Generalized requests that can never complete, and some that only look so. */
// test: args=finalized
// test: args=healthy ranks=3 reject=deadlock
// test: args=deadlock status=endless env=CAMPION_DEADLOCK_QUIET_SECONDS=1 expect="warning: possible deadlock" expect="a message from rank 1 with tag 4"
// test: args=forgotten status=1 expect="rank 0: MPI_Wait" expect="waits for MPI_Grequest_complete"
#include "../p2p/pattern.h"
#include <unistd.h>

/* It tests its parts, or with none probes for rank 1, and ends with the first that is done. */
typedef struct {
    MPI_Request request, parts[2];
    int count, is_cancelled;
} Operation;

static int query(void *state, MPI_Status *status) { return MPI_SUCCESS; }
static int release(void *state) { return MPI_SUCCESS; }
static int cancel(void *state, int complete) { return ((Operation *)state)->is_cancelled = 1, MPI_SUCCESS; }

static int progress(void *state) {
    Operation *it = state;
    int done = it->is_cancelled, code = MPI_SUCCESS;
    if (!it->count) code = MPI_Iprobe(1, 4, WORLD, &done, MPI_STATUS_IGNORE);
    for (int i = 0; i < it->count && !done && !code; i++) code = MPI_Test(&it->parts[i], &done, MPI_STATUS_IGNORE);
    return code || !done ? code : MPI_Grequest_complete(it->request);
}

static MPI_Request begin(Operation *it) {
    MPIX_Grequest_start_progress(progress, query, release, cancel, it, &it->request);
    return it->request;
}

static void listen_to(Operation *it, int source) { MPI_Irecv(NULL, 0, MPI_INT, source, 4, WORLD, &it->parts[it->count++]); }

static void finalized(void) {
    Operation inner = {0}, outer = {.count = 1}, probing = {0};
    MPI_Status statuses[2];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    listen_to(&inner, 1);
    outer.parts[0] = begin(&inner);
    MPI_Request requests[] = {begin(&outer), begin(&probing)};
    CHECK_EQ(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK_ERROR(statuses[0].MPI_ERROR, MPIX_ERR_PROC_FINALIZED, "receive with tag 4");
    CHECK_ERROR(statuses[1].MPI_ERROR, MPIX_ERR_PROC_FINALIZED, "probe with tag 4");
}

/* Rank 1 has left and rank 2 is slow. One operation can do with either, and nothing waits for the other. */
static void healthy(void) {
    Operation either = {0}, background = {0};
    listen_to(&either, 2), listen_to(&either, 1), listen_to(&background, 1);
    MPI_Request awaited = begin(&either), aside = begin(&background);
    MPI_Wait(&awaited, MPI_STATUS_IGNORE);
    MPI_Recv(NULL, 0, MPI_INT, 2, 5, WORLD, MPI_STATUS_IGNORE);
    MPI_Cancel(&aside), MPI_Wait(&aside, MPI_STATUS_IGNORE);
    MPI_Cancel(&either.parts[1]), MPI_Cancel(&background.parts[0]);
    CHECK(was_cancelled(&either.parts[1]) && was_cancelled(&background.parts[0]));
}

int main(int argc, char **argv) {
    Operation operation = {0};
    MPI_Request request = MPI_REQUEST_NULL;
    start(MPI_THREAD_SINGLE);
    if (!strcmp(argv[1], "finalized") && rank == 0) finalized();
    if (!strcmp(argv[1], "healthy") && rank == 0) healthy();
    for (int tag = 4; rank == 2 && tag <= 5; tag++) usleep(2400000), MPI_Send(NULL, 0, MPI_INT, 0, tag, WORLD);
    if (!strcmp(argv[1], "deadlock")) listen_to(&operation, 1 - rank), request = begin(&operation);
    if (!strcmp(argv[1], "forgotten") && rank == 0) MPI_Grequest_start(query, release, cancel, &operation, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
