// Collectives of many pieces: with gaps, with a user's operation, several at once, and from several threads.
// test: ranks=2,3,10
// test: ranks=4 env=CAMPION_SINGLE_COPY=0
// test: ranks=4 flags=--check
// test: ranks=5 flags="-launcher fork -hosts a:4,b:1" env=CAMPION_TCP_INTERFACES=lo
#include "forms.h"
#include <pthread.h>

enum { COUNT = 200003, KINDS = 5, THREADS = 2 };
static int rank, size;

/* One of each kind is under way at once, so most find the stage taken. */
static void together(MPI_Comm comm, int first) {
    int *mine = malloc(COUNT * sizeof(int)), *out[KINDS], share = COUNT / size, root = first % size;
    MPI_Request requests[KINDS];
    fill(mine, rank, 0, COUNT);
    for (int turn = 0; turn < KINDS; turn++) {
        int kind = (first + turn) % KINDS, *into = out[kind] = calloc(kind == 4 ? size : 1, COUNT * sizeof(int));
        MPI_Request *request = &requests[kind];
        if (kind == 0) MPI_Ibcast(rank == root ? mine : into, COUNT, MPI_INT, root, comm, request);
        if (kind == 1) MPI_Ireduce(mine, into, COUNT, MPI_INT, MPI_SUM, root, comm, request);
        if (kind == 2) MPI_Iallreduce(mine, into, COUNT, MPI_INT, MPI_SUM, comm, request);
        if (kind == 3) MPI_Ireduce_scatter_block(mine, into, share, MPI_INT, MPI_SUM, comm, request);
        if (kind == 4) MPI_Iallgather(mine, COUNT, MPI_INT, into, COUNT, MPI_INT, comm, request);
    }
    for (int turn = 0; turn < KINDS; turn++) MPI_Wait(&requests[(rank + turn) % KINDS], MPI_STATUS_IGNORE);
    if (rank != root) CHECK_BLOCK(out[0], root, 0, COUNT);
    if (rank == root) CHECK_SUM(out[1], size, 0, COUNT);
    CHECK_SUM(out[2], size, 0, COUNT);
    CHECK_SUM(out[3], size, rank * share, share);
    for (int r = 0; r < size; r++) CHECK_BLOCK(out[4] + r * COUNT, r, 0, COUNT);
    for (int kind = 0; kind < KINDS; kind++) free(out[kind]);
    free(mine);
}

static void *in_turn(void *comm) {
    int *data = malloc(COUNT * sizeof(int));
    for (int round = 0; round < 3; round++) {
        fill(data, rank, 0, COUNT);
        MPI_Allreduce(MPI_IN_PLACE, data, COUNT, MPI_INT, MPI_SUM, *(MPI_Comm *)comm);
        CHECK_SUM(data, size, 0, COUNT);
        together(*(MPI_Comm *)comm, round);
    }
    free(data);
    return NULL;
}

/* A user's operation may call MPI, so it must not run where the message is taken in. */
static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    int flag;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
    MPI_Reduce_local(in, inout, *count, *type, MPI_SUM);
}

int main(void) {
    static int a[2 * COUNT], b[COUNT];
    MPI_Comm world = MPI_COMM_WORLD, comms[THREADS];
    MPI_Datatype spaced;
    MPI_Op op;
    pthread_t threads[THREADS];
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &rank);
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
    MPI_Op_create(add, 0, &op);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);

    for (form = 0; form < FORMS; form++) {
        fill(a, rank, 0, COUNT);
        RUN(Allreduce, Iallreduce, a, b, COUNT, MPI_INT, op, world);
        CHECK_SUM(b, size, 0, COUNT);
        RUN(Bcast, Ibcast, a, COUNT, rank ? spaced : MPI_INT, 0, world);
        for (int i = 0; rank && i < COUNT; i++) CHECK_EQ(a[2 * i], item(0, 0, i));
    }
    for (int first = 0; first < KINDS; first++) together(world, first);
    for (int t = 0; t < THREADS; t++) MPI_Comm_dup(world, &comms[t]);
    for (int t = 0; t < THREADS; t++) pthread_create(&threads[t], NULL, in_turn, &comms[t]);
    for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL), MPI_Comm_free(&comms[t]);
    MPI_Type_free(&spaced);
    MPI_Op_free(&op);
    MPI_Finalize();
}
