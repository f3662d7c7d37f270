/* All ranks call rank 0 at the same moment. With an argument, rank 0 is stopped for so many seconds just then. */
#include "../c/check.h"
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Rank 0 holds the file's lock until all others sleep on it, which takes no message. */
static void start_together(int rank, int size, int stopped_for) {
    struct stat about;
    if (rank == 0) {
        int gate = open("gate.new", O_WRONLY | O_CREAT | O_TRUNC, 0600);
        CHECK(!flock(gate, LOCK_EX) && !rename("gate.new", "gate"));
        while (!fstat(gate, &about) && about.st_size < size - 1) usleep(50000);
        pid_t me = getpid();
        if (!stopped_for) flock(gate, LOCK_UN);
        else if (fork()) raise(SIGSTOP);
        else usleep(200000), flock(gate, LOCK_UN), sleep(stopped_for), kill(me, SIGCONT), _exit(0);
        unlink("gate");
    } else {
        int gate;
        while ((gate = open("gate", O_WRONLY | O_APPEND)) < 0) usleep(200000);
        CHECK(write(gate, "", 1) == 1 && !flock(gate, LOCK_SH));
    }
}

int main(int argc, char **argv) {
    int rank, size, value;
    MPI_Status status;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    start_together(rank, size, argc > 1 ? atoi(argv[1]) : 0);
    if (rank == 0) {
        double start = MPI_Wtime();
        for (int heard = 1; heard < size; heard++) {
            MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
            CHECK_EQ(value, status.MPI_SOURCE);
            value = -value;
            MPI_Send(&value, 1, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD);
        }
        printf("answered %d ranks in %.1f s\n", size - 1, MPI_Wtime() - start);
    } else {
        MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &status);
        CHECK_EQ(value, -rank);
    }
    return MPI_Finalize();
}
