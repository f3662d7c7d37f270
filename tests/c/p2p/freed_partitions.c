/* Partitioned requests that are freed leave no memory behind, used or not, with one tag or many. */
// test: ranks=1,2
#include "pattern.h"
#include <malloc.h>

enum { PAIRS = 2000 };

static long in_use(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void make_and_free(int first_tag, int step, int is_used) {
    int out[2] = {3, 4}, in[2] = {0}, other = ranks - 1 - rank;
    for (int i = 0; i < PAIRS; i++) {
        MPI_Request requests[2];
        MPI_Precv_init(in, 2, 1, MPI_INT, other, first_tag + i * step, WORLD, MPI_INFO_NULL, &requests[0]);
        if (!is_used) MPI_Request_free(&requests[0]);
        MPI_Psend_init(out, 2, 1, MPI_INT, other, first_tag + i * step, WORLD, MPI_INFO_NULL, &requests[1]);
        if (is_used) {
            out[1] = i;
            MPI_Startall(2, requests), MPI_Pready_range(0, 1, requests[1]);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_Request_free(&requests[0]);
            CHECK_EQ(in[1], i);
        }
        MPI_Request_free(&requests[1]);
    }
    MPI_Barrier(WORLD);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    make_and_free(0, 0, 1);
    for (int way = 0; way < 4; way++) {
        long before = in_use();
        make_and_free(way * PAIRS, way % 2, way / 2);
        if (in_use() - before > 16 * PAIRS) FAIL("way %d has kept %ld bytes", way, in_use() - before);
    }
    MPI_Finalize();
}
