/* Mixed, threaded, checksummed traffic for as many seconds as the argument says. Memory and
 * descriptors are sampled after each tenth, and must not grow after the second. */
// test: ranks=3 args=1 cflags=-pthread
#include "usage.h"
#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 3, LARGEST = 400000, ROUNDS = 12, SAMPLES = 10, SLACK_KIB = 4096 };
static MPI_Comm comms[THREADS];
static atomic_long messages;
static int batch;

static unsigned long checksum(const unsigned long *words, int count) {
    unsigned long sum = count;
    for (int k = 0; k < count; k++) sum = (sum ^ words[k]) * 0x100000001b3;
    return sum;
}

static void *work(void *argument) {
    static unsigned long buffers[THREADS][2][LARGEST / 8];
    int thread = (long)argument;
    unsigned long *out = buffers[thread][0], *in = buffers[thread][1];
    unsigned shared = batch * THREADS + thread, own = shared * 64 + rank;
    for (int round = 0; round < ROUNDS; round++) {
        int step = 1 + rand_r(&shared) % ranks, way = rand_r(&shared) % 4, tag = thread + THREADS * round;
        int to = (rank + step) % ranks, count = 1 + rand_r(&own) % (LARGEST / 8 >> rand_r(&own) % 16);
        for (int k = 1; k < count; k++) out[k] = own + k;
        out[0] = checksum(out + 1, count - 1);
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Message message;
        (way == 0 ? MPI_Issend : MPI_Isend)(out, count, MPI_LONG, to, tag, WORLD, &requests[1]);
        if (way == 1) MPI_Mprobe(MPI_ANY_SOURCE, tag, WORLD, &message, statuses), MPI_Imrecv(in, LARGEST / 8, MPI_LONG, &message, requests);
        else MPI_Irecv(in, LARGEST / 8, MPI_LONG, way == 2 ? MPI_ANY_SOURCE : (rank + ranks - step) % ranks, tag, WORLD, requests);
        MPI_Waitall(2, requests, statuses);
        CHECK(in[0] == checksum(in + 1, count_of(statuses, MPI_LONG) - 1));
        messages++;
        if (way != 3) continue;
        MPI_Comm copy;
        unsigned long sums[2] = {out[0], in[0]};
        MPI_Comm_dup(comms[thread], &copy);
        MPI_Iallreduce(MPI_IN_PLACE, sums, 2, MPI_UNSIGNED_LONG, MPI_SUM, copy, requests);
        MPI_Comm_free(&copy);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
        CHECK(sums[0] == sums[1]);
    }
    return NULL;
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 2);
    long usage[SAMPLES][2];
    pthread_t threads[THREADS];
    start(MPI_THREAD_MULTIPLE);
    for (int t = 0; t < THREADS; t++) MPI_Comm_dup(WORLD, &comms[t]);
    double began = MPI_Wtime();
    for (int sample = 0; sample < SAMPLES; sample++) {
        for (int over = 0; !over; batch++) {
            for (long t = 0; t < THREADS; t++) pthread_create(&threads[t], NULL, work, (void *)t);
            for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
            over = MPI_Wtime() - began > atof(argv[1]) * (sample + 1) / SAMPLES;
            MPI_Allreduce(MPI_IN_PLACE, &over, 1, MPI_INT, MPI_LOR, WORLD);
        }
        usage[sample][0] = kib_of("RssAnon"), usage[sample][1] = descriptors();
        MPI_Allreduce(MPI_IN_PLACE, usage[sample], 2, MPI_LONG, MPI_MAX, WORLD);
        if (rank == 0) printf("soak: %5.0f s, %ld messages from each rank, %ld KiB, %ld descriptors\n", MPI_Wtime() - began, (long)messages, usage[sample][0], usage[sample][1]);
    }
    CHECK(usage[SAMPLES - 1][0] < usage[1][0] + SLACK_KIB && usage[SAMPLES - 1][1] == usage[1][1]);
    MPI_Finalize();
}
