/* libfabric gets its buffers only when it first needs them. If it cannot, the job ends with the remedy. */
// test: networks=ofi env=CAMPION_CONNECT_TIMEOUT=2 status=nonzero expect="out of memory; raise `ulimit -v`"
#include "check.h"
#include <sys/resource.h>
#include <unistd.h>

static char data[8000];

int main(int argc, char **argv) {
    long pages;
    MPI_Init(&argc, &argv);
    CHECK_EQ(fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages), 1);
    rlim_t most = pages * getpagesize() + (8 << 20);
    setrlimit(RLIMIT_AS, &(struct rlimit){most, most});
    MPI_Bcast(data, sizeof data, MPI_CHAR, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
