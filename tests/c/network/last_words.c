/* Threads that share a core may leave their messages for each other to pass on. Still none is left behind when all
 * of them then stay out of MPI, until a file shows that the messages have arrived. */
// test: ranks=2 flags="--bind-to core" networks=tcp,ofi,strict
#include "../p2p/pattern.h"
#include <pthread.h>
#include <unistd.h>

enum { THREADS = 6, ROUNDS = 40, HOPS = 5 };

static const char *receipt(char name[32], int round) { return sprintf(name, "arrived-%d", round), name; }

/* In each round, some of the threads leave after their last receive, and send nothing. */
static int has_last_word(int round, int tag) { return round >> tag & 1; }

static void *echo(void *tag) {
    char name[32];
    for (int round = 0, value; round < ROUNDS; round++) {
        for (int hop = 0; hop < HOPS; hop++) {
            MPI_Recv(&value, 1, MPI_INT, 0, (long)tag, WORLD, MPI_STATUS_IGNORE);
            if (hop + 1 < HOPS || has_last_word(round, (long)tag)) MPI_Send(&value, 1, MPI_INT, 0, (long)tag, WORLD);
        }
        while (access(receipt(name, round), F_OK)) usleep(100);
    }
    return NULL;
}

static void ask(int round) {
    char name[32];
    for (int hop = 0; hop < HOPS; hop++) {
        MPI_Request requests[THREADS];
        int values[THREADS], value;
        for (int tag = 0; tag < THREADS; tag++) {
            values[tag] = (round * HOPS + hop) * THREADS + tag;
            MPI_Isend(values + tag, 1, MPI_INT, 1, tag, WORLD, requests + tag);
        }
        MPI_Waitall(THREADS, requests, MPI_STATUSES_IGNORE);
        for (int tag = 0; tag < THREADS; tag++) {
            if (hop + 1 == HOPS && !has_last_word(round, tag)) continue;
            MPI_Recv(&value, 1, MPI_INT, 1, tag, WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(value, values[tag]);
        }
    }
    fclose(fopen(receipt(name, round), "w"));
}

int main(void) {
    pthread_t threads[THREADS];
    start(MPI_THREAD_MULTIPLE);
    for (int round = 0; rank == 0 && round < ROUNDS; round++) ask(round);
    for (long t = 0; rank == 1 && t < THREADS; t++) pthread_create(threads + t, NULL, echo, (void *)t);
    for (int t = 0; rank == 1 && t < THREADS; t++) pthread_join(threads[t], NULL);
    MPI_Finalize();
}
