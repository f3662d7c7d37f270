// Sessions, a pool's leavers and a setting finalize without waiting for the other ranks.
// test: ranks=3 args=world env=CAMPION_FINALIZE=leave
// test: ranks=3 args=session
// test: ranks=3 args=pool
// test: ranks=3 args=mixed
// test: ranks=3 args=mixed flags="-launcher fork -hosts a,b:2" env=CAMPION_TCP_INTERFACES=lo
#include "marks.h"
#include <campion_pool.h>

int main(int argc, char **argv) {
    int rank, is_session = !strcmp(argv[1], "session"), is_mixed = !strcmp(argv[1], "mixed");
    MPI_Session session;
    MPI_Group group;
    MPIX_Pool pool;
    if (is_mixed && !strcmp(getenv("PMI_RANK"), "0")) setenv("CAMPION_FINALIZE", "leave", 1);
    if (is_session) {
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
        MPI_Group_rank(group, &rank);
    } else {
        MPI_Init(&argc, &argv);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    }
    if (!strcmp(argv[1], "pool")) {
        MPIX_Pool_create(MPI_COMM_WORLD, MPI_INFO_NULL, &pool);
        if (rank == 0) MPIX_Pool_leave(pool);
    }
    if (rank > 0) await_mark("left", 0);
    if (is_mixed && rank == 2) dawdle(), mark("part", 2);
    is_session ? MPI_Session_finalize(&session) : MPI_Finalize();
    mark("left", rank);
    if (is_mixed && rank == 1) CHECK(is_marked("part", 2));
    /* The others do not wait for the leaver's exit either. */
    if (rank == 0) await_mark("left", 1);
}
