// MPI_Finalize returns once every rank has reached it or died, and the others hear of the departure before that.
// test: ranks=2,5 abi=both
// test: ranks=3 networks=tcp,ofi
// test: ranks=5 flags="-launcher fork -hosts a:2,b:2,c" env=CAMPION_TCP_INTERFACES=lo
// test: ranks=3 env=CAMPION_PROGRESS_THREAD=1
// test: ranks=3 args=session
// test: ranks=3 args=death flags=--survive expect="the others go on"
// test: ranks=3 args=deadlock status=1 expect="deadlock: ranks 1-2"
#include "marks.h"
#include <signal.h>

int main(int argc, char **argv) {
    const char *act = argc > 1 ? argv[1] : "";
    int rank, size;
    MPI_Session session = MPI_SESSION_NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!strcmp(act, "session")) MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    if (!strcmp(act, "deadlock") && rank > 0) MPI_Recv(NULL, 0, MPI_INT, 3 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    /* Each rank goes on only once the one before it sleeps. */
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (rank > 0)
        CHECK_ERROR(MPI_Recv(NULL, 0, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FINALIZED, "");
    if (rank == size - 1) dawdle();
    mark("part", rank);
    if (!strcmp(act, "death") && rank == size - 1) raise(SIGKILL);
    MPI_Finalize();
    for (int other = 0; other < size; other++) CHECK(is_marked("part", other));
    if (session != MPI_SESSION_NULL) MPI_Session_finalize(&session);
}
