/* The library handles no signal but those of a crash, and its calls survive being interrupted. */
// test: ranks=2
// test: ranks=2 env=CAMPION_BACKTRACE=0
// test: ranks=2 env=CAMPION_TRANSPORT=tcp env=CAMPION_TCP_INTERFACES=lo
#include "check.h"
#include <signal.h>
#include <sys/time.h>

static volatile sig_atomic_t alarms;
static int data[1 << 18];

static void count(int number) { alarms++; }

int main(int argc, char **argv) {
    struct sigaction before[NSIG] = {0}, after;
    int rank;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count}, NULL);
    for (int number = 1; number < NSIG; number++) sigaction(number, NULL, &before[number]);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = 0; round < 20; round++) {
        /* The other rank has time to fall asleep. */
        for (int start = alarms; rank == round % 2 && alarms < start + 15;) continue;
        data[round * 9999] = rank == round % 2 ? round : -1;
        MPI_Bcast(data, 1 << 18, MPI_INT, round % 2, MPI_COMM_WORLD);
        CHECK_EQ(data[round * 9999], round);
    }
    for (int number = 1; number < NSIG; number++) {
        int is_crash = number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL || number == SIGABRT;
        if (sigaction(number, NULL, &after) == 0)
            CHECK_EQ(after.sa_handler != before[number].sa_handler, is_crash && !getenv("CAMPION_BACKTRACE"));
    }
    MPI_Finalize();
}
