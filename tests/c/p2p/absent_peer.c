/* Many small sends end while one rank makes no call. That rank waits for a file, so needing it would be a hang. */
// test: ranks=2 networks=none args=held env=CAMPION_UNEXPECTED_BUDGET=256K
// test: ranks=2 networks=none args=synchronous
// test: ranks=2 networks=none args=cancelled
#include "pattern.h"
#include <fcntl.h>
#include <unistd.h>

enum { MOST = 20000, BYTES = 1000 };
static MPI_Request requests[MOST];
static int numbers[MOST + BYTES], message[BYTES];

static void signal_file(void) { close(creat("done", 0600)); }
static void await_file(void) { while (unlink("done")) usleep(500); }

/* The barriers keep the ring from filling. */
static void sender_leaves(int is_synchronous, int count, int bytes) {
    for (int k = 0; k < count; k++) {
        if (rank == 0) (is_synchronous ? MPI_Issend : MPI_Isend)(numbers + k, bytes, MPI_BYTE, 1, 0, WORLD, requests + k);
        if (k % 25 == 24) MPI_Barrier(WORLD);
    }
    if (rank == 0) return (void)(await_file(), MPI_Waitall(count, requests, MPI_STATUSES_IGNORE));
    for (int k = 0; k < count; k++) {
        MPI_Recv(message, bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(message[0], k);
    }
    signal_file();
}

static void receiver_leaves(int count) {
    if (rank == 1) return await_file();
    for (int k = 0; k < count; k++) MPI_Issend(numbers + k, 1, MPI_INT, 1, 0, WORLD, requests + k);
    for (int k = 0; k < count; k++) MPI_Cancel(requests + k);
    for (int k = 0; k < count; k++) CHECK(was_cancelled(requests + k));
    signal_file();
}

int main(int argc, char **argv) {
    start(MPI_THREAD_SINGLE);
    for (int k = 0; k < MOST; k++) numbers[k] = k;
    if (!strcmp(argv[1], "held")) sender_leaves(0, 2000, BYTES);
    if (!strcmp(argv[1], "synchronous")) sender_leaves(1, MOST, sizeof(int));
    if (!strcmp(argv[1], "cancelled")) receiver_leaves(8000);
    MPI_Finalize();
}
