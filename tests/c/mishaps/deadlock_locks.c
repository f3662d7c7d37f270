/* Two ranks take two window locks in opposite orders */
// test: status=nonzero expect=deadlock expect=MPI_Win_lock
// test: status=nonzero env=CAMPION_TRANSPORT=tcp env=CAMPION_TCP_INTERFACES=lo expect=deadlock expect=MPI_Win_
#include "mishap.h"

static void mishap(void) {
    MPI_Win window;
    MPI_Win_create(values, 64, 4, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - rank, 0, window);
    MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window);
    MPI_Win_unlock(1 - rank, window);
}
