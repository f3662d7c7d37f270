/* A thread's crash ends the process, whatever the others do while its backtrace is made. */
// test: args=exit status=139 expect="has crashed with SIGSEGV" networks=none
// test: args=mend status=139 expect="has crashed with SIGSEGV" networks=none
#include "check.h"
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void *touch(void *page) { return *(volatile char *)page = 1, NULL; }

int main(int argc, char **argv) {
    int rank;
    pthread_t thread;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Finalize();
    if (rank != 0) return 0;
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_create(&thread, NULL, touch, page);
    /* The backtrace is made by a child. */
    while (waitpid(-1, NULL, WNOHANG | __WALL) < 0) usleep(100);
    if (!strcmp(argv[1], "exit")) return 0;
    mprotect(page, 1, PROT_READ | PROT_WRITE);
    pthread_join(thread, NULL);
    _exit(0);
}
