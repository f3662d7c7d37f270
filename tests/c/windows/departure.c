/* Two ranks finalize at the same moment with a window open, one of them holding a lock. */
// test: ranks=4
// test: ranks=4 args=allocate
// test: ranks=4 env=CAMPION_TRANSPORT=tcp env=CAMPION_TCP_INTERFACES=lo
#include "check.h"

static int announce(int target, int rank, MPI_Win win) {
    int one = 1, code = MPI_Win_lock(MPI_LOCK_SHARED, target, 0, win);
    if (code) return code;
    code = MPI_Put(&one, 1, MPI_INT, target, rank, 1, MPI_INT, win);
    int unlocked = MPI_Win_unlock(target, win);
    return code ? code : unlocked;
}

int main(int argc, char **argv) {
    int rank, own[4], *flags = own, code;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (argc > 1) MPI_Win_allocate(sizeof own, sizeof *own, MPI_INFO_NULL, MPI_COMM_WORLD, &flags, &win);
    else MPI_Win_create(own, sizeof own, sizeof *own, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    memset(flags, 0, sizeof own);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1 || rank == 2) {
        CHECK_EQ(announce(rank == 1 ? 0 : 3, rank, win), MPI_SUCCESS);
        if ((code = announce(3 - rank, rank, win))) CHECK_ERROR(code, MPIX_ERR_PROC_FINALIZED, "has finalized");
        if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    } else {
        int gone = rank == 0 ? 1 : 2;
        CHECK_ERROR(MPI_Recv(NULL, 0, MPI_INT, gone, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FINALIZED, "finalized");
        CHECK_ERROR(announce(gone, rank, win), MPIX_ERR_PROC_FINALIZED, "its part of the window is gone");
        CHECK_EQ(announce(3 - rank, rank, win), MPI_SUCCESS);
        int *kept = argc > 1 ? NULL : flags;
        CHECK_EQ(flags[gone], 1);
        CHECK_EQ(MPI_Win_free(&win), MPI_SUCCESS);
        if (kept) CHECK_EQ(kept[3 - rank], 1);
    }
    MPI_Finalize();
}
