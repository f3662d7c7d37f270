/* A rank dies with large messages under way in both directions. The other gets errors, not a
 * signal or a hang, and goes on with a third. */
// test: ranks=3 networks=tcp,ofi,strict flags=--survive expect="went on"
#include "check.h"
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

enum { BYTES = 64 << 20 };

int main(int argc, char **argv) {
    int rank, flag, value = 0;
    MPI_Request requests[2];
    signal(SIGPIPE, SIG_DFL);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (rank < 2) {
        char *in = calloc(1, BYTES), *out = calloc(1, BYTES), name[32];
        out[0] = 1;
        sprintf(name, "turn-%d", getppid());
        int turn = open(name, O_CREAT | O_RDWR, 0600);
        CHECK_EQ(flock(turn, LOCK_EX), 0);
        MPI_Irecv(in, BYTES, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, BYTES, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
        /* They take turns in MPI, so that one call moves no more than the kernel's buffers hold. */
        while (lseek(turn, 0, SEEK_END) == 0) {
            MPI_Request_get_status(requests[1 - rank], &flag, MPI_STATUS_IGNORE);
            if (rank == 1 && in[0]) CHECK(write(turn, "x", 1) == 1), raise(SIGKILL);
            flock(turn, LOCK_UN), usleep(1000), flock(turn, LOCK_EX);
        }
        /* The receive may have won the race with the death. The send cannot have. */
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        CHECK_ERROR(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED, "rank 1");
    }
    CHECK_EQ(MPI_Sendrecv(&rank, 1, MPI_INT, 2 - rank, 1, &value, 1, MPI_INT, 2 - rank, 1, MPI_COMM_WORLD,
                          MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_EQ(value, 2 - rank);
    if (rank == 0) puts("went on");
    MPI_Finalize();
}
