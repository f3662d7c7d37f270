/* Rank 1 waits for a message for as many seconds as the argument says, and reports its CPU time.
 * The message is sent only once the kernel shows rank 1 asleep, so a rank that spins never gets it. */
// test: ranks=2 args=0.3
#include "usage.h"

static char state_of(int pid) {
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "r");
    CHECK_EQ(fscanf(file, "%*d %*s %c", &state), 1);
    fclose(file);
    return state;
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 2);
    start(MPI_THREAD_SINGLE);
    int waiter = getpid();
    MPI_Bcast(&waiter, 1, MPI_INT, 1, WORLD);
    double cpu = cpu_seconds(), began = MPI_Wtime();
    if (rank == 0) {
        usleep(atof(argv[1]) * 1e6);
        while (state_of(waiter) != 'S') usleep(1000);
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        double waited = MPI_Wtime() - began;
        printf("idle: %.3f%% of a core over %.1f s\n", 100 * (cpu_seconds() - cpu) / waited, waited);
    }
    MPI_Finalize();
}
