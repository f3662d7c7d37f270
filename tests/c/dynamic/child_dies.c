// A spawned process that dies is named, and its parent does not wait for ever.
// test: ranks=1,alone status=nonzero expect="rank 0 of spawned job" expect=SIGKILL
#include "check.h"
#include <signal.h>

int main(int argc, char **argv) {
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) {
        MPI_Barrier(other);
        raise(SIGKILL);
    }
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Barrier(other);
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
