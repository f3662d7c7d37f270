/* MPI_Waitany finds a request that was done before the call, in a long array, without spinning or sleeping. */
// test: ranks=1 env=CAMPION_SPIN_MICROSECONDS=0
#include "pattern.h"
#include <pthread.h>

enum { MANY = 1600, TURNS = 20 };

static void *probe(void *flag) { return MPI_Iprobe(0, 0, WORLD, flag, MPI_STATUS_IGNORE), NULL; }

int main(void) {
    static MPI_Request requests[MANY];
    int index, value;
    pthread_t thread;
    start(MPI_THREAD_MULTIPLE);
    /* Once a second thread has called, a wait may sleep after one look. */
    pthread_create(&thread, NULL, probe, &value), pthread_join(thread, NULL);
    for (int tag = 0; tag < MANY; tag++) MPI_Irecv(&value, 1, MPI_INT, 0, tag, WORLD, requests + tag);
    MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    MPI_Waitany(MANY, requests, &index, MPI_STATUS_IGNORE);
    /* With other requests in between, each of these has a place in the engine that no scan has seen. */
    for (int turn = 0; turn < TURNS; turn++) {
        MPI_Request other;
        MPI_Irecv(NULL, 0, MPI_INT, 0, MANY, WORLD, &other), MPI_Request_free(&other);
        MPI_Send(&turn, 1, MPI_INT, 0, 0, WORLD);
        MPI_Irecv(&value, 1, MPI_INT, 0, 0, WORLD, requests);
        MPI_Waitany(MANY, requests, &index, MPI_STATUS_IGNORE);
        CHECK(index == 0 && value == turn);
    }
    for (int tag = 1; tag < MANY; tag++) MPI_Cancel(requests + tag);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    for (int turn = 0; turn < TURNS; turn++) MPI_Send(NULL, 0, MPI_INT, 0, MANY, WORLD);
    return MPI_Finalize();
}
