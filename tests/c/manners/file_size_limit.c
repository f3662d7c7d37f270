/* Shared memory does not count against a limit on file size that a rank sets itself. The script of the
 * same name runs this under a limit that the launcher has too. */
// test: ranks=1,3 networks=none
#include "check.h"
#include <sys/resource.h>

enum { COUNT = 1 << 20 };

int main(int argc, char **argv) {
    int rank, size, unit, *own, *next, *buffer;
    MPI_Aint bytes;
    MPI_Win window;
    CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}), 0);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    MPI_Alloc_mem(COUNT * sizeof(int), MPI_INFO_NULL, &buffer);
    for (int at = 0; at < COUNT; at++) buffer[at] = rank == 0 ? at : 0;
    MPI_Bcast(buffer, COUNT, MPI_INT, 0, MPI_COMM_WORLD);
    CHECK_EQ(buffer[COUNT - 1], COUNT - 1);
    MPI_Free_mem(buffer);

    MPI_Win_allocate_shared(COUNT * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &own, &window);
    MPI_Win_shared_query(window, (rank + 1) % size, &bytes, &unit, &next);
    own[COUNT - 1] = 100 + rank;
    MPI_Win_fence(0, window);
    CHECK_EQ(next[COUNT - 1], 100 + (rank + 1) % size);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
