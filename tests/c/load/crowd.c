/* An allreduce and all-to-alls of several sizes, and the shared memory that they have touched. */
// test: ranks=20
#include "usage.h"
#include <sys/stat.h>

/* The pages in use of the segment that this host's ranks share. */
static long segment_bytes(void) {
    char path[64], target[128];
    long bytes = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++) {
        struct stat facts;
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
        if (readlink(path, target, sizeof target) > 0 && !strncmp(target, "/memfd:campion", 14) && !stat(path, &facts))
            bytes += facts.st_blocks * 512;
    }
    return bytes;
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    int sum;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQ(sum, ranks * (ranks - 1) / 2);
    for (int size = 4; size <= 16384; size *= 16) {
        unsigned char *out = malloc(size * ranks), *in = malloc(size * ranks);
        for (int other = 0; other < ranks; other++) memset(out + other * size, rank + 3 * other, size);
        MPI_Alltoall(out, size, MPI_BYTE, in, size, MPI_BYTE, WORLD);
        for (int other = 0; other < ranks; other++) CHECK_EQ(in[(other + 1) * size - 1], (other + 3 * rank) % 256);
        free(out), free(in);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) printf("crowd: %d ranks; %ld KiB of shared memory for each\n", ranks, segment_bytes() / ranks >> 10);
    CHECK(segment_bytes() / ranks < 2 << 20);
    MPI_Finalize();
}
