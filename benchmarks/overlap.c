/* How long an operation takes while the other rank spins outside MPI, and what a rank that only computes pays for
 * that. It needs a core for each of two ranks on one host; CAMPION_TRANSPORT puts a network between them.
 *
 *     mpicc -O2 benchmarks/overlap.c -o overlap && mpiexec -n 2 ./overlap
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#define WORLD MPI_COMM_WORLD
enum { SIZE = 4 << 20, ROUNDS = 15 };
/* In milliseconds. An operation that needs the spinning rank takes nearly all of SPIN. */
enum { SPIN = 25, COMPUTATION = 2000 };
static int rank;
static char *data, *exposed;
static long cell;
static MPI_Datatype strided;
static MPI_Request request;
static MPI_Win window;

static double milliseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void spin(double time) {
    for (double end = milliseconds(CLOCK_MONOTONIC) + time; milliseconds(CLOCK_MONOTONIC) < end;) {}
}

/* Rank 1 calls each of these before it spins, and rank 0 while it does. */
static void move(int sender, int count, MPI_Datatype type) {
    if (rank == sender) MPI_Isend(data, count, type, !rank, 0, WORLD, &request);
    else MPI_Irecv(data, count, type, !rank, 0, WORLD, &request);
}

static void first_send(void) { move(0, 8, MPI_BYTE); }
static void send_4_mib(void) { move(0, SIZE, MPI_BYTE); }
static void receive_4_mib(void) { move(1, SIZE, MPI_BYTE); }
static void send_strided(void) { move(0, 1, strided); }
static void receive_strided(void) { move(1, 1, strided); }
static void ibarrier(void) { MPI_Ibarrier(WORLD, &request); }
static void iallreduce_256_kib(void) { MPI_Iallreduce(MPI_IN_PLACE, data, 1 << 16, MPI_INT, MPI_MAX, WORLD, &request); }

static void cancel(void) {
    if (rank == 0) MPI_Issend(data, 8, MPI_BYTE, 1, 1, WORLD, &request), MPI_Cancel(&request);
}

#define LOCKED(operation) \
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window), operation, MPI_Win_unlock(1, window)

static void lock_put_unlock(void) { LOCKED(MPI_Put(&cell, 1, MPI_LONG, 1, 0, 1, MPI_LONG, window)); }
static void lock_get_unlock(void) { LOCKED(MPI_Get(&cell, 1, MPI_LONG, 1, 0, 1, MPI_LONG, window)); }
static void lock_atomic_unlock(void) { LOCKED(MPI_Fetch_and_op(&(long){1}, &cell, MPI_LONG, 1, 0, MPI_SUM, window)); }

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static double once(void (*operation)(void), double delay, double absence) {
    request = MPI_REQUEST_NULL;
    if (rank == 0) spin(delay);
    double start = milliseconds(CLOCK_MONOTONIC);
    operation();
    if (rank == 1) spin(delay + absence);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return milliseconds(CLOCK_MONOTONIC) - start;
}

/* Rank 0 starts from 0 to 7 ms after rank 1 has left. For comparison, rank 1 first waits instead. */
static void measure(const char *name, void (*operation)(void)) {
    double times[2][ROUNDS];
    for (int is_away = 0; is_away < 2; is_away++) {
        for (int round = 0; round < ROUNDS; round++) {
            MPI_Barrier(WORLD);
            times[is_away][round] = once(operation, is_away * round * 0.5, is_away * SPIN);
        }
        qsort(times[is_away], ROUNDS, sizeof(double), ascending);
    }
    if (rank == 0) printf("%-20s %8.2f %8.2f %8.2f\n", name, times[1][ROUNDS / 2], times[1][ROUNDS - 1], times[0][ROUNDS / 2]);
}

static void compute(void) {
    struct rusage before, after;
    MPI_Irecv(data, SIZE, MPI_BYTE, !rank, 2, WORLD, &request);
    getrusage(RUSAGE_SELF, &before);
    double others = milliseconds(CLOCK_THREAD_CPUTIME_ID) - milliseconds(CLOCK_PROCESS_CPUTIME_ID);
    spin(COMPUTATION);
    others += milliseconds(CLOCK_PROCESS_CPUTIME_ID) - milliseconds(CLOCK_THREAD_CPUTIME_ID);
    getrusage(RUSAGE_SELF, &after);
    MPI_Cancel(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 0)
        printf("while a rank computed for %d ms, its other threads took %.3f%% of that, and woke %ld times\n", COMPUTATION,
               100 * others / COMPUTATION, after.ru_nvcsw - before.ru_nvcsw);
}

#define MEASURE(operation) measure(#operation, operation)

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    data = memset(malloc(2 * SIZE), 1, 2 * SIZE);
    double first = once(first_send, 200, 200);
    if (rank == 0) printf("%-20s %8s %8s %8s\n%-20s %8.2f\n", "ms", "median", "worst", "waiting", "first_send", first);
    MPI_Type_vector(SIZE / 256, 256, 512, MPI_BYTE, &strided), MPI_Type_commit(&strided);
    MEASURE(send_4_mib), MEASURE(receive_4_mib), MEASURE(send_strided), MEASURE(receive_strided);
    MEASURE(ibarrier), MEASURE(iallreduce_256_kib), MEASURE(cancel);
    MPI_Win_create(exposed = calloc(1, sizeof cell), sizeof cell, 1, MPI_INFO_NULL, WORLD, &window);
    MEASURE(lock_put_unlock), MEASURE(lock_get_unlock), MEASURE(lock_atomic_unlock);
    compute();
    MPI_Win_free(&window), MPI_Type_free(&strided);
    MPI_Finalize();
}
