/* Threads that each hold a conversation on one communicator, and a wait that another thread cancels. */
// test: ranks=1,2,4 cflags=-pthread
// test: ranks=2 cflags=-pthread env=CAMPION_SPIN_MICROSECONDS=0
#include "pattern.h"
#include <pthread.h>
#include <unistd.h>

enum { THREADS = 5, ROUNDS = 150, LARGE = 150000 };

static void *converse(void *argument) {
    int tag = (long)argument, to = (rank + 1) % ranks, from = (rank + ranks - 1) % ranks, index;
    unsigned char *in = malloc(LARGE);
    for (int round = 0; round < ROUNDS; round++) {
        int size = round % 25 == tag ? LARGE : round;
        unsigned char *out = filled(size, round + tag);
        MPI_Request requests[2];
        MPI_Message message;
        MPI_Issend(out, size, MPI_BYTE, to, tag, WORLD, &requests[0]);
        if (round % 3 == 0) {
            MPI_Recv(in, size, MPI_BYTE, from, tag, WORLD, MPI_STATUS_IGNORE);
        } else if (round % 3 == 1) {
            MPI_Mprobe(MPI_ANY_SOURCE, tag, WORLD, &message, MPI_STATUS_IGNORE);
            MPI_Mrecv(in, size, MPI_BYTE, &message, MPI_STATUS_IGNORE);
        } else {
            MPI_Irecv(in, size, MPI_BYTE, from, tag, WORLD, &requests[1]);
            MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        }
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        check_filled(in, size, round + tag);
        free(out);
    }
    free(in);
    return NULL;
}

static void *listen(void *request) {
    CHECK(was_cancelled(&(MPI_Request){*(MPI_Request *)request}));
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS], listener;
    MPI_Request never;
    start(MPI_THREAD_MULTIPLE);
    MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 1000, WORLD, &never);
    pthread_create(&listener, NULL, listen, &never);
    for (long t = 0; t < THREADS; t++) pthread_create(&threads[t], NULL, converse, (void *)t);
    for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
    usleep(20000);
    MPI_Cancel(&never);
    pthread_join(listener, NULL);
    MPI_Finalize();
}
