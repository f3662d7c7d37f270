/* Times the basic operations from 8 bytes to 16 MiB, with any MPI library. `scripts/benchmark.py`
 * builds and runs it. Each line of output is a case, a size in bytes and a figure.
 *
 * Every buffer is written before it is sent, as a real program's is, so no figure comes from
 * bytes that the receiver still has in its cache. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
enum { LARGEST = 16 << 20, LINE = 64, WINDOW = 32, TRIALS = 5 };
static const double TRIAL_SECONDS = 0.01;

static int rank, ranks, partner;
static char *out, *in;

static void touch(char *bytes, long size) {
    for (long at = 0; at < size; at += LINE) bytes[at]++;
}

/* The first and the last rank, which are on different hosts if any are. Each returns its steps. */
static int latency(long size) {
    for (int turn = 0; turn < 2 && partner >= 0; turn++)
        if (turn == (rank != 0)) MPI_Send(out, size, MPI_BYTE, partner, 0, WORLD);
        else MPI_Recv(out, size, MPI_BYTE, partner, 0, WORLD, MPI_STATUS_IGNORE);
    return 2;
}

static int stream(long size) {
    MPI_Request requests[WINDOW];
    int window = size * WINDOW <= LARGEST ? WINDOW : LARGEST / size;
    if (partner < 0) return window;
    for (int k = 0; k < window; k++)
        if (rank == 0) touch(out + k * size, size), MPI_Isend(out + k * size, size, MPI_BYTE, partner, 0, WORLD, &requests[k]);
        else MPI_Irecv(in + k * size, size, MPI_BYTE, partner, 0, WORLD, &requests[k]);
    MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
    MPI_Sendrecv(NULL, 0, MPI_BYTE, partner, 1, NULL, 0, MPI_BYTE, partner, 1, WORLD, MPI_STATUS_IGNORE);
    return window;
}

static int allreduce(long size) {
    touch(out, size);
    MPI_Allreduce(out, in, size / sizeof(long), MPI_LONG, MPI_SUM, WORLD);
    return 1;
}

/* The size is all that one rank sends. */
static int alltoall(long size) {
    touch(out, size);
    MPI_Alltoall(out, size / ranks, MPI_BYTE, in, size / ranks, MPI_BYTE, WORLD);
    return 1;
}

static int compare(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

/* The median over the trials of the slowest rank's microseconds for one step. */
static double measure(int (*operation)(long), long size) {
    double each[TRIALS];
    for (long trial = -1, repeats = 1; trial < TRIALS;) {
        long steps = 0;
        MPI_Barrier(WORLD);
        double seconds = -MPI_Wtime();
        for (long k = 0; k < repeats; k++) steps += operation(size);
        seconds += MPI_Wtime();
        MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
        if (trial >= 0) each[trial++] = 1e6 * seconds / steps;
        else if (seconds < TRIAL_SECONDS) repeats *= 2;
        else trial++;
    }
    qsort(each, TRIALS, sizeof *each, compare);
    return each[TRIALS / 2];
}

/* One rank starts a transfer, computes for `work` seconds with no MPI call, and waits; the other blocks. */
static int computing_rank;
static double work, outside_work;
static long transfers;

static int beside_work(long size) {
    MPI_Request request;
    MPI_Barrier(WORLD);
    if (partner < 0) return 1;
    double began = MPI_Wtime(), worked = 0;
    if (rank == 0) MPI_Isend(out, size, MPI_BYTE, partner, 0, WORLD, &request);
    else MPI_Irecv(in, size, MPI_BYTE, partner, 0, WORLD, &request);
    if (rank == computing_rank)
        for (double from = MPI_Wtime(); (worked = MPI_Wtime() - from) < work;) {}
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    outside_work += MPI_Wtime() - began - worked, transfers++;
    return 1;
}

/* A rank's mean seconds for a transfer, not counting its computing. */
static double time_of(int who, long size, double computing) {
    work = computing, outside_work = transfers = 0;
    measure(beside_work, size);
    double mean = outside_work / (transfers + !transfers);
    MPI_Bcast(&mean, 1, MPI_DOUBLE, who, WORLD);
    return mean;
}

/* Prints the percentage of a transfer that is hidden behind computing that takes as long as it does. A library may
 * use both ranks' cores when it can, so there are two such times: with both ranks waiting, and with one of them away. */
static void overlap(const char *name, int who, long size) {
    computing_rank = who;
    double idle = time_of(who, size, 0), busy = time_of(ranks - 1 - who, size, 4 * idle);
    if (busy >= 4 * idle) busy = idle; /* It did not move until the computing was over. */
    double hidden[] = {100 * (1 - time_of(who, size, idle) / idle), 100 * (1 - time_of(who, size, busy) / busy)};
    if (rank == 0) printf("%s-hidden-%%-of-idle %ld %.0f\n%s-hidden-%%-of-busy %ld %.0f\n", name, size, hidden[0], name, size, hidden[1]);
}

int main(int argc, char **argv) {
    const struct { const char *name; int (*operation)(long); } cases[] = {
        {"latency", latency}, {"stream", stream}, {"allreduce", allreduce}, {"alltoall", alltoall}};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    if (ranks < 2) return fputs("sweep needs at least two ranks\n", stderr), MPI_Abort(WORLD, 2);
    partner = rank == 0 ? ranks - 1 : rank == ranks - 1 ? 0 : -1;
    out = memset(aligned_alloc(4096, LARGEST), 0, LARGEST), in = memset(aligned_alloc(4096, LARGEST), 0, LARGEST);
    for (size_t c = 0; c < sizeof cases / sizeof *cases; c++)
        for (long size = 8; size <= LARGEST; size *= 8) {
            double time = measure(cases[c].operation, size);
            if (rank == 0) printf("%s %ld %.3f\n", cases[c].name, size, time);
        }
    overlap("send", 0, 4 << 20);
    overlap("receive", ranks - 1, 4 << 20);
    return MPI_Finalize();
}
