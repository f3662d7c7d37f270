/* A trace and a profile say what their tables had no room for. */
// test: ranks=1 env=CAMPION_TRACE_MEMORY=64K networks=none flags="--trace run.json" expect="too many communicators" expect="too many pairs" reject="too many peers" reject="too many sites"
#include "check.h"

int main(void) {
    MPI_Init(NULL, NULL);
    for (int number = 0; number < 2100; number++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm), MPI_Barrier(comm), MPI_Comm_free(&comm);
    }
    for (int tag = 0; tag <= 100000; tag++)
        MPI_Sendrecv(NULL, 0, MPI_INT, 0, tag, NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
