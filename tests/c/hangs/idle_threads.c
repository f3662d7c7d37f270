/* A thread that has never called MPI and sleeps with no time limit hides neither an error nor a deadlock.
 * Any other thread could still act, and here does. */
// test: cflags=-pthread args=finalized
// test: cflags=-pthread args=deadlock status=1 expect="mpiexec: deadlock: ranks 0-1"
// test: cflags=-pthread args=deadlock ranks=alone status=1 expect="deadlock: the only rank"
// test: cflags=-pthread args=late env=CAMPION_DEADLOCK_QUIET_SECONDS=1 status=1 expect="another thread" expect="mpiexec: deadlock: ranks 0-1"
// test: cflags=-pthread args=timed reject="deadlock"
// test: cflags=-pthread args=caller reject="deadlock"
// test: cflags=-pthread args=shared reject="deadlock"
// test: cflags=-pthread args=timed ranks=alone env=CAMPION_DEADLOCK_QUIET_SECONDS=1 expect="warning: possible deadlock: rank 0 has waited 1 s"
#include "../p2p/pattern.h"
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

static const char *mode;
static sem_t never, alarm_rang;
static int value;

static int is(const char *name) { return !strcmp(mode, name); }
static void ring(int signal) { sem_post(&alarm_rang); }

static void *idle(void *unused) {
    if (is("late")) usleep(2500000);
    for (;;) sem_wait(&never);
}

static void *rescue(void *unused) {
    sigset_t alarms;
    sigemptyset(&alarms), sigaddset(&alarms, SIGALRM), pthread_sigmask(SIG_BLOCK, &alarms, NULL);
    if (is("caller")) MPI_Wtime();
    if (is("timed")) sem_timedwait(&never, &(struct timespec){time(NULL) + 3, 0});
    else sem_wait(&alarm_rang);
    MPI_Send(NULL, 0, MPI_INT, ranks - 1, 0, WORLD);
    return NULL;
}

static void wait_for_the_departed(void) {
    MPI_Request requests[2];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &requests[0]);
    CHECK_ERROR(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPIX_ERR_PROC_FINALIZED, "rank 1");
    CHECK_ERROR(MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FINALIZED, "every other rank");
    for (int i = 0; i < 2; i++) MPI_Irecv(NULL, 0, MPI_INT, 1, i, WORLD, &requests[i]);
    CHECK_ERROR(MPI_Waitany(2, requests, &value, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FINALIZED, "rank 1");
    CHECK_EQ(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_ERR_IN_STATUS);
}

int main(int argc, char **argv) {
    pthread_t thread;
    mode = argv[1];
    sem_init(&never, 0, 0), sem_init(&alarm_rang, is("shared"), 0);
    for (int i = 0; i < 3; i++) pthread_create(&thread, NULL, idle, NULL);
    start(MPI_THREAD_MULTIPLE);
    if (is("finalized")) {
        if (rank == 0) wait_for_the_departed();
        return MPI_Finalize();
    }
    int is_rescuer = rank == 0 && !is("deadlock") && !is("late");
    if (is_rescuer) signal(SIGALRM, ring), alarm(2), pthread_create(&thread, NULL, rescue, NULL);
    MPI_Recv(&value, 1, MPI_INT, ranks - 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    if (is_rescuer) pthread_join(thread, NULL);
    MPI_Finalize();
}
