/* Times messages between two ranks, and prints a row for each figure. */
#include "../c/check.h"

enum { WINDOW = 64, LONGEST = 4 << 20 };
static char bytes[LONGEST];
static int rank;

static void bounce(int len) {
    if (rank == 0) MPI_Send(bytes, len, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(bytes, len, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(bytes, len, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

static void stream(int len) {
    MPI_Request requests[WINDOW];
    MPI_Status statuses[WINDOW];
    for (int k = 0; k < WINDOW; k++) {
        if (rank == 0) MPI_Isend(bytes, len, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[k]);
        else MPI_Irecv(bytes, len, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[k]);
    }
    MPI_Waitall(WINDOW, requests, statuses);
    MPI_Barrier(MPI_COMM_WORLD);
}

static double seconds_for(void (*step)(int), int len, int times) {
    step(len);
    double start = MPI_Wtime();
    for (int k = 0; k < times; k++) step(len);
    return (MPI_Wtime() - start) / times;
}

static void row(const char *name, double figure) {
    if (rank == 0) printf("%s\t%.2f\n", name, figure);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    memset(bytes, 1, sizeof bytes);
    row("Latency, 8 bytes (µs)", seconds_for(bounce, 8, 5000) / 2 * 1e6);
    row("Latency, 64 KiB (µs)", seconds_for(bounce, 64 << 10, 500) / 2 * 1e6);
    row("Rate, 8 bytes (millions/s)", WINDOW / seconds_for(stream, 8, 1000) / 1e6);
    row("Bandwidth, 64 KiB (GB/s)", WINDOW * 65536. / seconds_for(stream, 64 << 10, 40) / 1e9);
    row("Bandwidth, 4 MiB (GB/s)", WINDOW * 1. * LONGEST / seconds_for(stream, LONGEST, 1) / 1e9);
    return MPI_Finalize();
}
