/* Threads that share a core all get their turn: beside one whose messages never stop, and after one that
 * leaves MPI to wait for them. */
// test: ranks=2 flags="--bind-to core"
// test: ranks=2 flags="--bind-to core" networks=tcp
#include "pattern.h"
#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 3, ROUNDS = 200 };
static atomic_int finished;

static int bounce(int tag, int value) {
    if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, tag, WORLD);
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, tag, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(&value, 1, MPI_INT, 0, tag, WORLD);
    return value;
}

static void *converse(void *tag) {
    for (int round = 0; round < ROUNDS; round++) CHECK_EQ(bounce((long)tag, rank ? -1 : round), round);
    finished++;
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    start(MPI_THREAD_MULTIPLE);
    for (int leaves = 0; leaves < 2; leaves++) {
        finished = 0;
        for (long t = 0; t < THREADS; t++) pthread_create(threads + t, NULL, converse, (void *)t);
        for (int round = 0; bounce(THREADS, leaves ? round < ROUNDS : finished < THREADS); round++) {}
        for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
    }
    MPI_Finalize();
}
