/* A rank may fork and run other programs, and a child that calls MPI_Init is a job of one. */
// test: ranks=2
// test: ranks=2 env=CAMPION_TRANSPORT=tcp env=CAMPION_TCP_INTERFACES=lo
#include "check.h"
#include <sys/wait.h>
#include <unistd.h>

static int data[1 << 18];

int main(int argc, char **argv) {
    int rank, size, status;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc > 1) {
        MPI_Finalize();
        return 40 + size;
    }
    data[1000] = rank == 0 ? 7 : 0;
    MPI_Ibcast(data, 1 << 18, MPI_INT, 0, MPI_COMM_WORLD, &request);
    if (fork() == 0) exit(3);
    wait(&status);
    CHECK_EQ(WEXITSTATUS(status), 3);
    if (fork() == 0) _exit(execl(argv[0], argv[0], "child", NULL));
    wait(&status);
    CHECK_EQ(WEXITSTATUS(status), 41);
    CHECK_EQ(system("true"), 0);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(data[1000], 7);
    MPI_Finalize();
}
