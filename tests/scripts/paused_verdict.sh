# A rank that leaves while the launcher is paused is not taken for dead by one that then calls it.
# test: networks=none
cat >late.c <<'END'
#include "check.h"
#include <unistd.h>

static void await(const char *name) {
    while (access(name, F_OK)) usleep(10000);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    /* This brings rank 2's address to rank 0's host, but no connection to rank 0. */
    if (rank == 1) MPI_Ssend(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD);
    if (rank == 2) MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), await("paused");
    if (rank == 0) {
        await("left2");
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        CHECK_ERROR(MPI_Ssend(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD), MPIX_ERR_PROC_FINALIZED, "");
    }
    return MPI_Finalize();
}
END
mpicc -I"$ROOT/tests/c" late.c -o late
CAMPION_TRANSPORT=tcp CAMPION_TCP_INTERFACES=127.0.0.1 CAMPION_FINALIZE=leave \
    mpiexec --timeout 50 -launcher fork -hosts a:2,b sh -c './late && touch left$PMI_RANK' &
until [[ -e left1 ]]; do kill -0 $!; sleep 0.05; done
kill -STOP $!
touch paused && sleep 3
kill -CONT $!
wait $!
