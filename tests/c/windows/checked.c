/* Check mode on windows and files. */
// test: args=none flags=--check reject="check:"
// test: args=changed flags=--check status=nonzero expect="MPI_Put to rank 1" expect="was changed before MPI_Win_fence"
// test: args=window flags=--check status=nonzero expect=different expect=MPI_Win_fence expect=MPI_Win_free
// test: args=file flags=--check status=nonzero expect=different expect="a collective write" expect=MPI_File_sync
#include "check.h"

int main(int argc, char **argv) {
    int rank, value = 1, *cell;
    MPI_Win window;
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#define DOES(mistake) (rank == 0 && !strcmp(argv[1], mistake))

    MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&value, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window);
    if (DOES("changed")) value++;
    MPI_Win_fence(0, window);
    value = 5;
    if (DOES("window")) MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    if (DOES("file")) MPI_File_sync(file);
    MPI_File_write_at_all(file, rank * sizeof value, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return MPI_Finalize();
}
