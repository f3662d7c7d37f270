/* Millions of 8-byte messages a second, from one thread and from two. One rank sends to itself, which needs two
 * cores; of two ranks the first sends to the second, which needs four.
 *
 *     mpicc -O2 -pthread benchmarks/threads.c -o threads && mpiexec -n 1 ./threads && mpiexec -n 2 ./threads
 */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { WINDOW = 32, WINDOWS = 15000, RUNS = 5 };
static int rank, ranks;
static pthread_barrier_t gate;
typedef struct { MPI_Comm comm; int tag; } Stream;

static void *flow(void *argument) {
    Stream it = *(Stream *)argument;
    MPI_Request requests[2 * WINDOW];
    long out = 0, in[WINDOW];
    pthread_barrier_wait(&gate);
    for (int window = 0; window < WINDOWS; window++) {
        int count = 0;
        for (int k = 0; k < WINDOW && rank == ranks - 1; k++) MPI_Irecv(in + k, 1, MPI_LONG, 0, it.tag, it.comm, requests + count++);
        for (int k = 0; k < WINDOW && rank == 0; k++) MPI_Isend(&out, 1, MPI_LONG, ranks - 1, it.tag, it.comm, requests + count++);
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    }
    return NULL;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static double median_rate(int count, Stream *streams) {
    double rates[RUNS];
    pthread_t threads[2];
    for (int run = 0; run < RUNS; run++) {
        pthread_barrier_init(&gate, NULL, count + 1);
        for (int k = 0; k < count; k++) pthread_create(threads + k, NULL, flow, streams + k);
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        pthread_barrier_wait(&gate);
        for (int k = 0; k < count; k++) pthread_join(threads[k], NULL);
        MPI_Barrier(MPI_COMM_WORLD);
        rates[run] = 1e-6 * count * WINDOW * WINDOWS / (MPI_Wtime() - start);
        pthread_barrier_destroy(&gate);
    }
    qsort(rates, RUNS, sizeof *rates, ascending);
    return rates[RUNS / 2];
}

int main(void) {
    MPI_Comm a, b;
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > 2 || level != MPI_THREAD_MULTIPLE) fputs("run one or two ranks, with threads\n", stderr), MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Comm_dup(MPI_COMM_WORLD, &a), MPI_Comm_dup(MPI_COMM_WORLD, &b);
    double one = median_rate(1, (Stream[]){{a, 0}});
    double apart = median_rate(2, (Stream[]){{a, 0}, {b, 1}}), together = median_rate(2, (Stream[]){{a, 0}, {a, 1}});
    if (rank == 0)
        printf("to %s\n  one thread               %6.2f\n  two on two communicators %6.2f  %.2f times\n  two on one               %6.2f  %.2f times\n",
               ranks == 1 ? "oneself" : "another rank", one, apart, apart / one, together, together / one);
    MPI_Comm_free(&a), MPI_Comm_free(&b);
    MPI_Finalize();
}
