// A fault that one group of a join alone can see fails the other group's call too.
// test: ranks=4 expect=both
#include "check.h"

int main(void) {
    int rank, heard = 0;
    MPI_Comm half, inter;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &half);
    /* Rank 1 finalizes instead of joining. */
    if (rank != 1) {
        CHECK_ERROR(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank < 2 ? 2 : 0, 0, &inter), MPIX_ERR_PROC_FINALIZED,
                    rank == 0 ? "has finalized" : "the other group cannot join");
    }
    /* The first group's leader stays, so the other cannot learn of the fault from its departure. */
    if (rank >= 2) MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    for (int from = 2; rank == 0 && from < 4; from++)
        heard += MPI_Recv(NULL, 0, MPI_INT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) == MPI_SUCCESS;
    if (heard == 2) puts("both");
    MPI_Finalize();
}
