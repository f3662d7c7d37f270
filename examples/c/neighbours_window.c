// Neighbours that leave, announced by a flag in a window.
// A rank that is done sets its flag at both neighbours and finalizes with the window still open. Ranks 1 and 2
// stop in the same iteration, so either may find the other gone: with errors returned, that is no harm.
// test: ranks=4 abi=both expect="rank 3 frees the window"
// test: ranks=4 flags="-launcher fork -hosts a:2,b:2" env=CAMPION_TCP_INTERFACES=lo
#include <mpi.h>
#include <stdio.h>

#define EXPECT(condition) ((condition) ? 0 : (fputs("wrong: " #condition "\n", stderr), MPI_Abort(MPI_COMM_WORLD, 1)))

enum { LEFT, RIGHT };

static void announce(int neighbour, int my_side_there, MPI_Win win) {
    int one = 1, class, code = MPI_Win_lock(MPI_LOCK_EXCLUSIVE, neighbour, 0, win);
    if (code == MPI_SUCCESS) {
        code = MPI_Put(&one, 1, MPI_INT, neighbour, my_side_there, 1, MPI_INT, win);
        int unlocked = MPI_Win_unlock(neighbour, win);
        code = code ? code : unlocked;
    }
    MPI_Error_class(code, &class);
    EXPECT(class == MPI_SUCCESS || class == MPIX_ERR_PROC_FINALIZED);
}

int main(int argc, char **argv) {
    int rank, size, *has_left;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    EXPECT(size == 4);
    MPI_Win_allocate(2 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &has_left, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    has_left[LEFT] = has_left[RIGHT] = 0;
    MPI_Barrier(MPI_COMM_WORLD);

    if (rank == 1 || rank == 2) {
        announce(rank - 1, RIGHT, win);
        announce(rank + 1, LEFT, win);
    } else {
        // The outer ranks work on, and look at their own flags between steps.
        for (int gone = 0; !gone;) {
            MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
            gone = has_left[rank == 0 ? RIGHT : LEFT];
            MPI_Win_unlock(rank, win);
        }
        EXPECT(MPI_Win_free(&win) == MPI_SUCCESS);
        printf("rank %d frees the window\n", rank);
    }
    MPI_Finalize();
}
