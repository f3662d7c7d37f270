/* Threads that only MPI orders, and the helper thread, share memory. With an argument, two threads really race. */
// test: ranks=2
#include "check.h"
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { LONG = 1 << 18, THREADS = 3 };
static int other, note, raced, *incoming;
static MPI_Request handed;
static MPI_Comm comms[THREADS];
static jmp_buf recovery;

static int *filled(int count, int value) {
    int *items = malloc(count * sizeof *items);
    while (count--) items[count] = value;
    return items;
}

static void together(void *(*work)(void *), int count) {
    pthread_t threads[THREADS];
    for (long k = 0; k < count; k++) pthread_create(&threads[k], NULL, work, (void *)k);
    for (int k = 0; k < count; k++) pthread_join(threads[k], NULL);
}

/* The second thread learns by way of the other rank that the first has written and has started a receive. */
static void *relay(void *number) {
    if (!number) {
        note = 42, incoming = filled(LONG, 0);
        MPI_Irecv(incoming, LONG, MPI_INT, other, 0, WORLD, &handed);
        MPI_Send(NULL, 0, MPI_INT, other, 1, WORLD);
        MPI_Recv(NULL, 0, MPI_INT, other, 1, WORLD, MPI_STATUS_IGNORE), MPI_Send(NULL, 0, MPI_INT, other, 2, WORLD);
        return NULL;
    }
    int *outgoing = filled(LONG, 7);
    MPI_Recv(NULL, 0, MPI_INT, other, 2, WORLD, MPI_STATUS_IGNORE);
    MPI_Send(outgoing, LONG, MPI_INT, other, 0, WORLD), MPI_Wait(&handed, MPI_STATUS_IGNORE);
    CHECK(note == 42 && incoming[LONG - 1] == 7);
    free(outgoing), free(incoming);
    return NULL;
}

static void *everything(void *number) {
    MPI_Comm comm = comms[(long)number];
    for (int count = 1; count <= LONG; count *= 8) {
        int *out = filled(count, 1), *in = filled(count, 0), *sum = filled(count, 0), flag;
        MPI_Request requests[3];
        MPI_Datatype type;
        MPI_Type_contiguous(count, MPI_INT, &type), MPI_Type_commit(&type), MPI_Iprobe(other, 0, comm, &flag, MPI_STATUS_IGNORE);
        MPI_Irecv(in, 1, type, other, 0, comm, &requests[0]), MPI_Isend(out, count, MPI_INT, other, 0, comm, &requests[1]);
        MPI_Iallreduce(out, sum, count, MPI_INT, MPI_SUM, comm, &requests[2]), MPI_Type_free(&type);
        usleep(5000); /* The helper thread's turn. */
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
        CHECK(in[count - 1] == 1 && sum[count - 1] == 2);
        MPI_Win win;
        MPI_Win_create(in, count * sizeof *in, sizeof *in, MPI_INFO_NULL, comm, &win);
        MPI_Win_fence(0, win), MPI_Accumulate(sum, count, MPI_INT, other, 0, count, MPI_INT, MPI_SUM, win), MPI_Win_fence(0, win);
        CHECK_EQ(in[count - 1], 3);
        MPI_Win_free(&win), free(out), free(in), free(sum);
    }
    return NULL;
}

static void *race(void *number) {
    static atomic_int arrived;
    MPI_Wtime();
    atomic_fetch_add_explicit(&arrived, 1, memory_order_relaxed);
    while (atomic_load_explicit(&arrived, memory_order_relaxed) < (number ? 3 : 2)) usleep(100);
    raced++;
    atomic_fetch_add_explicit(&arrived, 1, memory_order_relaxed);
    return NULL;
}

static void jump(MPI_Comm *comm, int *code, ...) { longjmp(recovery, 1); }

int main(int argc, char **argv) {
    int provided;
    MPI_Errhandler handler;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided), MPI_Comm_rank(WORLD, &other), other = 1 - other;
    MPI_Comm_create_errhandler(jump, &handler), MPI_Comm_set_errhandler(MPI_COMM_SELF, handler), MPI_Errhandler_free(&handler);
    if (!setjmp(recovery)) MPI_Barrier(MPI_COMM_NULL), FAIL("the handler was not called");
    for (int k = 0; k < THREADS; k++) MPI_Comm_dup(WORLD, &comms[k]);
    if (argc > 1) together(race, 2);
    else together(relay, 2), together(everything, THREADS);
    return MPI_Finalize();
}
