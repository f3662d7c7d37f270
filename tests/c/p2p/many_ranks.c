/* With many ranks the rings are small, and longer frames go through a pool that can run dry. */
// test: ranks=70
// test: ranks=34 env=CAMPION_SINGLE_COPY=0
#include "pattern.h"

int main(void) {
    start(MPI_THREAD_SINGLE);
    for (int size = 9000; size < 100000; size *= 8) {
        unsigned char *out = filled(size, rank), *in = malloc((long)size * ranks);
        MPI_Request *requests = malloc(2 * ranks * sizeof *requests);
        int senders = size > 10000 ? 3 : 10;
        for (int other = 0; other < ranks; other++) {
            requests[other] = requests[ranks + other] = MPI_REQUEST_NULL;
            if (rank < senders) MPI_Isend(out, size, MPI_BYTE, other, 0, WORLD, &requests[other]);
        }
        for (int other = 0; other < senders; other++)
            MPI_Irecv(in + other * size, size, MPI_BYTE, other, 0, WORLD, &requests[ranks + other]);
        MPI_Waitall(2 * ranks, requests, MPI_STATUSES_IGNORE);
        for (int other = 0; other < senders; other++) check_filled(in + other * size, size, other);
    }
    MPI_Finalize();
}
