/* A warning that came to nothing does not silence the warning of a later hang. */
// test: status=endless env=CAMPION_DEADLOCK_QUIET_SECONDS=1 expect="with tag 2 on"
#include "../p2p/pattern.h"
#include <unistd.h>

int main(void) {
    start(MPI_THREAD_SINGLE);
    for (int tag = 1; tag <= 2; tag++) {
        MPI_Request request;
        double end = MPI_Wtime() + 2.5;
        MPI_Irecv(NULL, 0, MPI_INT, 1 - rank, tag, WORLD, &request);
        for (int flag; tag == 2 || MPI_Wtime() < end; usleep(500)) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        MPI_Cancel(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}
