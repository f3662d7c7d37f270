/* A revocation that comes after its communicator was freed spares those that have had the same id since. */
// test: ranks=2
#include "../p2p/pattern.h"

int main(void) {
    start(MPI_THREAD_SINGLE);
    for (int reuses = 1; reuses <= 300; reuses++) {
        MPI_Comm shared, own;
        int is_revoked;
        /* Both ranks take as many ids, so that theirs are alike and go on the wire. */
        MPI_Comm_dup(WORLD, &shared);
        if (rank == 1) MPI_Barrier(WORLD), MPIX_Comm_revoke(shared);
        MPI_Comm_free(&shared);
        for (int turn = 1; turn < reuses; turn++) MPI_Comm_dup(MPI_COMM_SELF, &own), MPI_Comm_free(&own);
        MPI_Comm_dup(MPI_COMM_SELF, &own);
        if (rank == 0) MPI_Barrier(WORLD);
        MPI_Barrier(WORLD);
        MPIX_Comm_is_revoked(own, &is_revoked);
        CHECK(!is_revoked);
        MPI_Comm_free(&own);
    }
    MPI_Finalize();
}
