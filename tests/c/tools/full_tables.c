/* A trace and a profile say what their tables had no room for. */
// test: ranks=1 env=CAMPION_TRACE_MEMORY=64K networks=none flags="--trace run.json" expect="too many communicators" expect="too many pairs" reject="too many peers"
#include "check.h"

int main(void) {
    MPI_Init(NULL, NULL);
    for (int number = 0; number < 2100; number++) {
        char name[16];
        snprintf(name, sizeof name, "number %d", number);
        MPI_Comm_set_name(MPI_COMM_WORLD, name);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    for (int tag = 0; tag <= 100000; tag++)
        MPI_Sendrecv(NULL, 0, MPI_INT, 0, tag, NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
