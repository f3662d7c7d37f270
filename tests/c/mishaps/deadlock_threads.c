/* Two ranks both receive first, and each has an active second thread */
// test: status=endless env=CAMPION_DEADLOCK_QUIET_SECONDS=1 expect="warning: possible deadlock" expect="another thread"
#define THREADS
#include <pthread.h>
#include <unistd.h>

static void *idle(void *unused) {
    pause();
    return unused;
}

#include "mishap.h"

static void mishap(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
}
