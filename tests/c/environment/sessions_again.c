/* Sessions in a row make the same communicator, so a quick rank's messages for the next one reach a
 * slow rank that is still closing the last. */
// test: ranks=4
#include "check.h"

int main(void) {
    for (int round = 0; round < 300; round++) {
        MPI_Session session;
        MPI_Group group;
        MPI_Comm comm;
        int size, sum;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
        MPI_Comm_create_from_group(group, "again", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        MPI_Comm_size(comm, &size);
        if (round % 10 == 0) MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, comm), CHECK(sum == round * size);
        MPI_Comm_free(&comm), MPI_Group_free(&group), MPI_Session_finalize(&session);
    }
}
