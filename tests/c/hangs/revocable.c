/* Ranks 0 and 1 wait for each other. That ends the job only if no revocation could get them out. */
// test: ranks=3 args=revokes expect="warning: possible deadlock: ranks 0-1" expect="could revoke"
// test: ranks=3 args=revokes flags=--survive expect="could revoke"
// test: ranks=3 args=finalizes status=1 expect="could revoke" expect="mpiexec: deadlock: ranks 0-1"
// test: ranks=3 args=joins status=1 expect="mpiexec: deadlock: ranks 0-2"
// test: ranks=3 args=fatal status=1 expect="mpiexec: deadlock: ranks 0-1" reject="could revoke"
// test: ranks=3 args=outside status=1 expect="mpiexec: deadlock: ranks 0-1" reject="could revoke"
#include "../p2p/pattern.h"
#include <unistd.h>

static const char *mode;

static int is(const char *name) { return !strcmp(mode, name); }

int main(int argc, char **argv) {
    MPI_Comm comm;
    mode = argv[1];
    start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_split(WORLD, is("outside") && rank == 2, rank, &comm);
    if (is("fatal")) MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
    if (rank < 2) {
        CHECK_ERROR(MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED, "revoked");
    } else {
        sleep(is("fatal") || is("outside") ? 100 : is("joins") ? 1 : 3);
        if (is("revokes")) MPIX_Comm_revoke(comm);
        if (is("joins")) MPI_Recv(NULL, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}
