// A profiler replaces an MPI_ name and reaches the library through its PMPI_ name.
// test: ranks=alone abi=both
#include "check.h"

static int calls;

int MPI_Comm_rank(MPI_Comm comm, int *rank) {
    calls++;
    return PMPI_Comm_rank(comm, rank);
}

int main(void) {
    int rank = -1, major, minor;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Abi_get_version(&major, &minor);
    MPI_Finalize();
    CHECK(rank == 0 && calls == 1);
#ifdef MPI_ABI_VERSION
    CHECK(major == MPI_ABI_VERSION && minor == MPI_ABI_SUBVERSION);
#else
    CHECK(major == -1 && minor == -1);
#endif
}
