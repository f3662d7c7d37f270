/* One rank skips a window's fence and finalizes */
// test: status=nonzero expect=MPI_Win_fence expect="has finalized"
#include "mishap.h"

static void mishap(void) {
    MPI_Win window;
    MPI_Win_create(values, 64, 4, MPI_INFO_NULL, WORLD, &window);
    if (rank == 0) MPI_Win_fence(0, window);
}
