/* One rank is killed at a random moment of checked traffic, and the others recover. scripts/kill_trials.py
 * runs it many times. The arguments are a workload and a seed. */
// test: ranks=4 flags=--survive args="messages 1" expect=recovered
// test: ranks=4 flags=--survive args="collectives 2" expect=recovered
// test: ranks=4 flags=--survive args="agreement 3" expect=recovered
#include "check.h"
#include <signal.h>
#include <time.h>

#define MOST (1 << 18)
static const int counts[] = {8, 100, 3000, 12000, MOST};
static int out[MOST], in[MOST], rank, size;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static int messages(MPI_Comm comm, int round, int count) {
    int from = (rank + size - 1) % size;
    MPI_Request request;
    for (int i = 0; i < count; i++) out[i] = rank + round + i;
    MPI_Irecv(in, count, MPI_INT, from, 0, comm, &request);
    int sent = round % 2 ? MPI_Send(out, count, MPI_INT, (rank + 1) % size, 0, comm)
                         : MPI_Ssend(out, count, MPI_INT, (rank + 1) % size, 0, comm);
    if (sent) MPIX_Comm_revoke(comm);
    int received = MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; !received && i < count; i++) CHECK_EQ(in[i], from + round + i);
    return sent ? sent : received;
}

static int collectives(MPI_Comm comm, int round, int count) {
    int error, root = round % size;
    for (int i = 0; i < count; i++) in[i] = out[i] = rank + round + i;
    switch (round % 3) {
    case 0:
        error = MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, comm);
        for (int i = 0; !error && i < count; i++) CHECK_EQ(in[i], size * (size - 1) / 2 + size * (round + i));
        return error;
    case 1:
        error = MPI_Bcast(in, count, MPI_INT, root, comm);
        for (int i = 0; !error && i < count; i++) CHECK_EQ(in[i], root + round + i);
        return error ? error : MPI_Barrier(comm);
    default:
        count /= size;
        error = MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, comm);
        for (int i = 0; !error && i < count * size; i++) CHECK_EQ(in[i], i / count + round + rank * count + i % count);
        return error;
    }
}

static int last_flag;

static int agreement(MPI_Comm comm, int round, int count) {
    MPI_Comm copy;
    last_flag = ~(1 << rank);
    int error = MPIX_Comm_agree(comm, &last_flag);
    CHECK(error ? !(last_flag & 1 << rank) : last_flag == -(1 << size));
    if (!error && round % 2) {
        CHECK_EQ(MPIX_Comm_shrink(comm, &copy), MPI_SUCCESS);
        MPI_Comm_free(&copy);
    }
    return error;
}

int main(int argc, char **argv) {
    MPI_Comm world = MPI_COMM_WORLD, rest;
    int (*work)(MPI_Comm, int, int) = argv[1][0] == 'm' ? messages : argv[1][0] == 'c' ? collectives : agreement;
    int round, error = 0, class, left;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
    srand(atoi(argv[2]));
    int victim = rand() % size, sizes = 1 + rand() % 5;
    MPI_Barrier(world);

    /* The kernel's timer does the killing, so it can fall on any instruction. */
    if (rank == victim) {
        timer_t timer;
        double moment = now() + (1 + rand() % 20000) * 1e-6;
        struct itimerspec when = {.it_value = {moment, (moment - (long)moment) * 1e9}};
        printf("killed %.6f\n", moment);
        fflush(stdout);
        timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL}, &timer);
        timer_settime(timer, TIMER_ABSTIME, &when, NULL);
    }
    for (round = 0; !error; round++) error = work(world, round, counts[round % sizes]);
    printf("noticed %.6f\n", now());
    MPI_Error_class(error, &class);
    CHECK(class == MPIX_ERR_PROC_FAILED || class == MPIX_ERR_REVOKED);
    MPIX_Comm_revoke(world);

    CHECK_EQ(MPIX_Comm_shrink(world, &rest), MPI_SUCCESS);
    CHECK_EQ(MPI_Allreduce(&rank, &left, 1, MPI_INT, MPI_SUM, rest), MPI_SUCCESS);
    CHECK_EQ(left, size * (size - 1) / 2 - victim);
    int mine[2] = {round, last_flag}, first[2] = {round, last_flag};
    CHECK_EQ(MPI_Bcast(first, 2, MPI_INT, 0, rest), MPI_SUCCESS);
    CHECK(work != agreement || !memcmp(mine, first, sizeof mine));
    puts("recovered");
    MPI_Finalize();
}
