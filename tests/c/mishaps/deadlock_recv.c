/* Two ranks both receive first */
// test: status=nonzero expect=deadlock expect="rank 0: MPI_Recv at deadlock_recv.c:7 waits for a message from rank 1 with tag 7 on MPI_COMM_WORLD" expect="cycle: 0 -> 1 -> 0"
// test: status=nonzero env=CAMPION_PROGRESS_THREAD=1 expect=deadlock
#include "mishap.h"

static void mishap(void) {
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 7, WORLD, IGNORE);
    MPI_Send(&value, 1, MPI_INT, 1 - rank, 7, WORLD);
}
