/* Much pending work, ended in the worst order. It prints the time for each item, which should not grow with their
 * number: backlog COUNT... */
// test: args=100000 networks=none
// test: args=48000 networks=none env=CAMPION_SPIN_MICROSECONDS=0
// test: args=20000 networks=tcp env=CAMPION_UNEXPECTED_BUDGET=16M
// test: args=5000 env=CAMPION_UNEXPECTED_BUDGET=256K
#include "../p2p/pattern.h"

enum { BYTES = 1024 };
static int count, *numbers;
static MPI_Request *requests;

/* Each message starts with its tag. */
static void start_sends(int is_synchronous) {
    for (int k = 0; k < count && rank == 0; k++)
        (is_synchronous ? MPI_Issend : MPI_Isend)(numbers + k, BYTES, MPI_BYTE, 1, k, WORLD, requests + k);
    MPI_Barrier(WORLD);
}

static void receive_in_reverse(void) {
    int message[BYTES / sizeof(int)];
    start_sends(0);
    for (int k = count; rank == 1 && k--;) {
        MPI_Recv(message, BYTES, MPI_BYTE, k % 2 ? 0 : MPI_ANY_SOURCE, k, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(message[0], k);
    }
    if (rank == 0) MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

static void send_in_reverse(void) {
    int *got = calloc(count, sizeof *got);
    for (int k = 0; k < count && rank == 1; k++) MPI_Irecv(got + k, 1, MPI_INT, k % 2 ? 0 : MPI_ANY_SOURCE, k, WORLD, requests + k);
    MPI_Barrier(WORLD);
    for (int k = count; rank == 0 && k--;) MPI_Send(&k, 1, MPI_INT, 1, k, WORLD);
    if (rank == 1) MPI_Waitall(count, requests, MPI_STATUSES_IGNORE), CHECK(!memcmp(got, numbers, count * sizeof *got));
    free(got);
}

/* From both ends towards the middle, so that neither end of a list is a short cut. */
static int inwards(int k) { return k % 2 ? count - 1 - k / 2 : k / 2; }

static void cancel_all(void) {
    for (int k = count; k--;) MPI_Cancel(requests + inwards(k));
    for (int k = 0; k < count; k++) CHECK(was_cancelled(requests + k));
}

static void cancel_sends(void) {
    int found;
    start_sends(1);
    if (rank == 0) cancel_all();
    MPI_Barrier(WORLD);
    MPI_Iprobe(0, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
}

/* These have one tag, and some have not left yet. */
static void cancel_unsent(void) {
    for (int k = 0; k < count && rank == 0; k++) MPI_Issend(numbers, BYTES, MPI_BYTE, 1, 0, WORLD, requests + k);
    if (rank == 0) cancel_all();
}

static void cancel_receives(void) {
    for (int k = 0; k < count; k++) MPI_Irecv(NULL, 0, MPI_INT, !rank, 0, WORLD, requests + k);
    cancel_all();
}

static void attach_regions(void) {
    MPI_Win window;
    MPI_Aint base, other;
    int *cells = calloc(count, 2 * sizeof *cells);
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
    for (int k = 0; k < count; k++) MPI_Win_attach(window, cells + 2 * inwards(k), sizeof *cells);
    MPI_Get_address(cells, &base);
    MPI_Sendrecv(&base, 1, MPI_AINT, !rank, 0, &other, 1, MPI_AINT, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Win_fence(0, window);
    for (int k = 0; k < count; k += 100) MPI_Put(numbers + k, 1, MPI_INT, !rank, other + 2 * k * sizeof *cells, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    for (int k = 0; k < count; k++) CHECK_EQ(cells[2 * k], k % 100 ? 0 : k);
    for (int k = count; k--;) MPI_Win_detach(window, cells + 2 * inwards(k));
    MPI_Win_free(&window), free(cells);
}

#define RUN(step) \
    do { \
        double begun = (MPI_Barrier(WORLD), MPI_Wtime()); \
        step(), MPI_Barrier(WORLD); \
        if (rank == 0) printf("%-20s %8d %8.2f us each\n", #step, count, (MPI_Wtime() - begun) * 1e6 / count); \
    } while (0)

int main(int argc, char **argv) {
    start(MPI_THREAD_SINGLE);
    while (*++argv) {
        count = atoi(*argv);
        numbers = realloc(numbers, (count + BYTES) * sizeof *numbers), requests = realloc(requests, count * sizeof *requests);
        for (int k = 0; k < count + BYTES; k++) numbers[k] = k;
        RUN(receive_in_reverse); RUN(send_in_reverse); RUN(cancel_sends); RUN(cancel_unsent); RUN(cancel_receives); RUN(attach_regions);
    }
    MPI_Finalize();
}
