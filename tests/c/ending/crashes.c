/* A crash shows where it was and keeps its status, and a handler of the program's keeps its signal. */
// test: args=null status=139 expect="rank 1 has crashed with SIGSEGV" expect="crash at crashes.c:28" expect="main at crashes.c:47" reject=libmpi
// test: args=call status=139 expect="crash at crashes.c:29" networks=none
// test: args=heap status=134 expect="crash at crashes.c:32" networks=none
// test: args=stack status=139 expect="descend at crashes.c:" expect=" times)" networks=none
// test: args=sent status=135 expect="crash at crashes.c:35" networks=none
// test: args=before status=42 reject="has crashed" networks=none
// test: args=after status=42 reject="has crashed" networks=none
// test: args=null status=139 env=CAMPION_BACKTRACE=0 reject="has crashed" networks=none
#include "check.h"
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const char *mode;
static int *volatile nowhere;
static void (*volatile nothing)(void);
static char *volatile block;

static int is(const char *name) { return !strcmp(mode, name); }
static void leave(int signal) { _exit(42); }
static void *rest(void *unused) { return pause(), NULL; }
__attribute__((noinline)) static int descend(volatile char *above) { volatile char room[512] = {1}; return nowhere ? *above : descend(room) + room[0]; }

__attribute__((noinline)) static void crash(void) {
    pthread_t thread;
    if (is("null") || is("before") || is("after")) *nowhere = 1;
    if (is("call")) nothing();
    /* With a second thread, `free` aborts while it holds the heap's lock. */
    if (is("heap")) pthread_create(&thread, NULL, rest, NULL), block = malloc(5000), nowhere = malloc(5000), free(block);
    if (is("heap")) free(block);
    if (is("stack")) descend("");
    /* No instruction faults again for this one. */
    if (is("sent")) raise(SIGBUS);
    exit(0);
}

int main(int argc, char **argv) {
    int rank;
    mode = argv[1];
    if (is("before")) signal(SIGSEGV, leave);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (is("after")) signal(SIGSEGV, leave);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) crash();
    MPI_Barrier(MPI_COMM_WORLD);
}
