/* All pairs exchange messages of every protocol at once, under a hail of signals. */
// test: ranks=3 networks=tcp,ofi,strict
// test: ranks=4 flags="-launcher fork -hosts a:2,b:2" env=CAMPION_TCP_INTERFACES=lo
#include "check.h"
#include <signal.h>
#include <sys/time.h>

static const int sizes[] = {0, 1, 40, 3000, 16300, 16400, 65536, 70000, 300000, (2 << 20) + 3};
enum { SIZES = sizeof sizes / sizeof *sizes, MOST_RANKS = 4 };
static volatile sig_atomic_t signals;

static void count_signal(int signal) { signals++; }
static char byte(int from, int to, int kind, int at) { return from * 31 + to * 7 + kind + at + at / 251; }

int main(int argc, char **argv) {
    int rank, ranks, count = 0;
    char *in[MOST_RANKS][SIZES], *sent[MOST_RANKS][SIZES];
    MPI_Request requests[2 * MOST_RANKS * SIZES];
    MPI_Status statuses[2 * MOST_RANKS * SIZES];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    /* Without SA_RESTART, so that system calls are interrupted. */
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);

    for (int peer = 0; peer < ranks; peer++)
        for (int kind = 0; kind < SIZES; kind++) {
            char *out = sent[peer][kind] = malloc(sizes[kind] + 1);
            for (int at = 0; at < sizes[kind]; at++) out[at] = byte(rank, peer, kind, at);
            MPI_Isend(out, sizes[kind], MPI_BYTE, peer, kind, MPI_COMM_WORLD, &requests[count++]);
            in[peer][kind] = malloc(sizes[kind] + 1);
            MPI_Irecv(in[peer][kind], sizes[kind], MPI_BYTE, peer, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[count++]);
        }
    MPI_Waitall(count, requests, statuses);
    for (int peer = 0; peer < ranks; peer++)
        for (int kind = 0; kind < SIZES; kind++) {
            CHECK_EQ(statuses[2 * (peer * SIZES + kind) + 1].MPI_TAG, kind);
            for (int at = 0; at < sizes[kind]; at++) CHECK_EQ(in[peer][kind][at], byte(peer, rank, kind, at));
            free(in[peer][kind]), free(sent[peer][kind]);
        }
    CHECK(signals > 0);
    MPI_Finalize();
}
