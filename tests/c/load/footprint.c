/* What a rank holds after MPI_Init, after an allreduce, and after talking to every other rank. With
 * LAUNCHED, the time in seconds at which mpiexec was called, it also times the start. */
// test: ranks=8 networks=none
// test: ranks=4 networks=tcp
#include "usage.h"
#include <time.h>

enum { PRIVATE, SHARED, DESCRIPTORS, MEASURES };

static void measure(long *now) {
    now[PRIVATE] = kib_of("RssAnon"), now[SHARED] = kib_of("RssShmem"), now[DESCRIPTORS] = descriptors();
}

int main(void) {
    struct timespec ready;
    long used[3][MEASURES], most[3][MEASURES];
    int inherited = descriptors(), sum, local;
    start(MPI_THREAD_SINGLE);
    clock_gettime(CLOCK_REALTIME, &ready);
    double seconds[2] = {ready.tv_sec + ready.tv_nsec * 1e-9, cpu_seconds()}, last[2];
    measure(used[0]);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    measure(used[1]);
    for (int step = 1, got; step < ranks; step++) {
        int from = (rank + ranks - step) % ranks;
        MPI_Sendrecv(&rank, 1, MPI_INT, (rank + step) % ranks, 0, &got, 1, MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(got, from);
    }
    measure(used[2]);
    CHECK(used[2][DESCRIPTORS] - inherited < ranks + 16);

    MPI_Comm host;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &local);
    MPI_Reduce(used, most, 3 * MEASURES, MPI_LONG, MPI_MAX, 0, WORLD);
    MPI_Reduce(seconds, last, 2, MPI_DOUBLE, MPI_MAX, 0, WORLD);
    if (rank == 0 && getenv("LAUNCHED")) {
        printf("%d ranks, %d on a host: all had started after %.0f ms, with at most %.1f ms of CPU each\n", ranks, local,
               (last[0] - atof(getenv("LAUNCHED"))) * 1e3, last[1] * 1e3);
        const char *stages[] = {"MPI_Init", "an allreduce", "a message to each"};
        for (int stage = 0; stage < 3; stage++)
            printf("  after %s: at most %ld KiB private, %ld KiB shared, %ld descriptors\n", stages[stage],
                   most[stage][PRIVATE], most[stage][SHARED], most[stage][DESCRIPTORS]);
    }
    return MPI_Finalize();
}
