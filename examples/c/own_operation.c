// A non-blocking operation of one's own, with no thread.
// An allreduce is written as a state machine. Several run at once while the ranks compute for random times,
// beside a receive of any source and tag that must not see their messages.
// test: ranks=1,4 abi=both expect="all sums are right, on one thread"
#include <glob.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define EXPECT(condition) ((condition) ? 0 : (fputs("wrong: " #condition "\n", stderr), MPI_Abort(WORLD, 1)))

enum { OPERATIONS = 8 };

// Sums all ranks' items, by passing each rank's once around a ring.
typedef struct {
    MPI_Comm comm;
    MPI_Request request, transfers[2];
    int count, left, right, steps_left;
    long *sums, *outgoing, *incoming;
} Sum;

static int next_step(Sum *sum) {
    if (sum->steps_left-- == 0) return MPI_Grequest_complete(sum->request);
    int error = MPI_Irecv(sum->incoming, sum->count, MPI_LONG, sum->left, 0, sum->comm, &sum->transfers[0]);
    return error ? error : MPI_Isend(sum->outgoing, sum->count, MPI_LONG, sum->right, 0, sum->comm, &sum->transfers[1]);
}

static int progress(void *state) {
    Sum *sum = state;
    MPI_Status statuses[2];
    int done, error = MPI_Testall(2, sum->transfers, &done, statuses);
    if (error || !done) return error;
    long *arrived = sum->incoming;
    for (int i = 0; i < sum->count; i++) sum->sums[i] += arrived[i];
    sum->incoming = sum->outgoing;
    sum->outgoing = arrived;
    return next_step(sum);
}

static int query(void *state, MPI_Status *status) {
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_LONG, ((Sum *)state)->count);
}

static int release(void *state) {
    Sum *sum = state;
    int error = MPI_Comm_free(&sum->comm);
    free(sum->outgoing), free(sum->incoming), free(sum);
    return error;
}

// A collective cannot be cancelled.
static int cancel(void *state, int complete) { return (void)state, (void)complete, MPI_SUCCESS; }

static MPI_Request start_sum(long *items, int count, MPI_Comm comm) {
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    size_t bytes = count * sizeof(long);
    Sum *sum = malloc(sizeof *sum);
    *sum = (Sum){.count = count, .left = (rank + size - 1) % size, .right = (rank + 1) % size, .steps_left = size - 1,
                 .sums = items, .outgoing = memcpy(malloc(bytes), items, bytes), .incoming = malloc(bytes)};
    // Taken now, in the order of the calls: the later steps come in any order.
    MPIX_Comm_private(comm, &sum->comm);
    MPIX_Grequest_start_progress(progress, query, release, cancel, sum, &sum->request);
    next_step(sum);
    return sum->request;
}

// Keeps the processor busy for up to a quarter of a millisecond.
static void compute(void) {
    for (double end = MPI_Wtime() + 1e-6 * (rand() % 256); MPI_Wtime() < end;) {}
}

static size_t count_threads(void) {
    glob_t threads;
    EXPECT(glob("/proc/self/task/*", 0, NULL, &threads) == 0);
    size_t count = threads.gl_pathc;
    globfree(&threads);
    return count;
}

int main(int argc, char **argv) {
    int rank, size, stray, done, index;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    srand(rank + 1);
    // One, and on a network the helper thread.
    size_t threads_at_start = count_threads();

    // The last request is an ordinary one.
    MPI_Request requests[OPERATIONS + 1];
    MPI_Irecv(&stray, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[OPERATIONS]);
    long *items[OPERATIONS];
    for (int k = 0; k < OPERATIONS; k++) {
        compute();
        items[k] = malloc(sizeof(long) << 2 * k);
        for (int i = 0; i < 1 << 2 * k; i++) items[k][i] = rank + k;
        requests[k] = start_sum(items[k], 1 << 2 * k, WORLD);
    }
    for (int running = OPERATIONS; running > 0; running -= done) {
        compute();
        MPI_Testany(OPERATIONS + 1, requests, &index, &done, MPI_STATUS_IGNORE);
        if (!done) continue;
        EXPECT(index < OPERATIONS);
        for (int i = 0; i < 1 << 2 * index; i++) EXPECT(items[index][i] == size * (size - 1) / 2 + size * index);
        free(items[index]);
    }

    // An operation also goes on while its rank blocks elsewhere, as rank 0 does until the others' have ended.
    long one = 1;
    MPI_Request last = start_sum(&one, 1, WORLD);
    if (rank > 0) MPI_Wait(&last, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_Wait(&last, MPI_STATUS_IGNORE);
    EXPECT(one == size);

    MPI_Send(&rank, 1, MPI_INT, rank, 0, WORLD);
    MPI_Wait(&requests[OPERATIONS], MPI_STATUS_IGNORE);
    EXPECT(stray == rank);

    EXPECT(count_threads() == threads_at_start);
    if (rank == 0) puts("all sums are right, on one thread");
    MPI_Finalize();
}
