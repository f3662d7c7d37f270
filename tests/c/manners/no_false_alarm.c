/* A slow rank and a pending generalized request are no deadlock, and a correct program has no findings. */
// test: ranks=4 env=CAMPION_DEADLOCK_QUIET_SECONDS=1 reject=deadlock
// test: ranks=4 flags="--check -launcher fork -hosts a:2,b:2" env=CAMPION_TCP_INTERFACES=lo reject=deadlock reject=check:
#include "check.h"
#include <pthread.h>
#include <unistd.h>

static int query(void *state, MPI_Status *status) { return MPI_SUCCESS; }
static int release(void *state) { return MPI_SUCCESS; }
static int cancel(void *state, int complete) { return MPI_SUCCESS; }

static void *complete_later(void *request) {
    usleep(1300000);
    MPI_Grequest_complete(*(MPI_Request *)request);
    return NULL;
}

int main(int argc, char **argv) {
    int rank, value, pair[2] = {0};
    MPI_Request request, copy;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &value);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    /* Ranks 0 and 1 wait for each other, but a barrier that the slow rank holds up will free them. */
    if (rank == 3) usleep(800000);
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    if (rank == 0) MPI_Recv(pair, 2, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);

    if (rank == 0) {
        pthread_t thread;
        MPI_Grequest_start(query, release, cancel, NULL, &request);
        copy = request;
        pthread_create(&thread, NULL, complete_later, &copy);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        pthread_join(thread, NULL);
    }
    MPI_Sendrecv(&rank, 1, MPI_INT, rank ^ 1, 0, pair, 2, MPI_INT, rank ^ 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(pair[0], rank ^ 1);
    MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(value, 6);
    MPI_Finalize();
}
