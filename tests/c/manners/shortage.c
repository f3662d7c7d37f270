/* Running out of descriptors or memory ends the job with the remedy, and never with SIGBUS. */
// test: args=descriptors-before status=nonzero expect="ulimit -n" reject=SIG
// test: args=descriptors-after env=CAMPION_TRANSPORT=tcp env=CAMPION_TCP_INTERFACES=lo status=nonzero expect="file descriptors; raise" reject=SIG
// test: args=memory-before status=nonzero expect="ulimit -v" reject=SIG networks=none
// test: args=memory-after status=nonzero expect="ulimit -v" reject=SIGBUS
#include "check.h"
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

static double data[1 << 24];

static void exhaust(const char *what) {
    if (strstr(what, "descriptors")) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
        while (open("/dev/null", O_RDONLY) >= 0) continue;
    } else {
        long pages;
        CHECK_EQ(fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages), 1);
        rlim_t most = pages * getpagesize() + (64 << 10);
        setrlimit(RLIMIT_AS, &(struct rlimit){most, most});
    }
}

int main(int argc, char **argv) {
    if (strstr(argv[1], "before")) exhaust(argv[1]);
    MPI_Init(&argc, &argv);
    if (strstr(argv[1], "after")) exhaust(argv[1]);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Sendrecv_replace(data, 1 << 24, MPI_DOUBLE, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
