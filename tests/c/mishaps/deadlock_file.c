/* One rank writes a file collectively while the other is in a barrier */
// test: status=nonzero expect=deadlock expect=MPI_File_write_all expect=MPI_Barrier
#include "mishap.h"

static void mishap(void) {
    MPI_File file;
    MPI_File_open(WORLD, "mishap", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    if (rank == 0) MPI_File_write_all(file, &value, 1, MPI_INT, IGNORE);
    MPI_Barrier(WORLD);
}
