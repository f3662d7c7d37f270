/* Departures, deaths and deadlocks among ranks that have never talked to each other. The first argument says which. */
#include "../c/check.h"
#include <mpi.h>
#include <signal.h>
#include <unistd.h>

static int rank, size;

static int receive(int from, MPI_Comm comm) {
    return MPI_Recv(NULL, 0, MPI_INT, from, 0, comm, MPI_STATUS_IGNORE);
}

static void mark(const char *name) {
    fclose(fopen(name, "w"));
}

static void await_mark(const char *name) {
    while (access(name, F_OK)) usleep(10000);
}

static void deadlock_last_two(void) {
    if (rank >= size - 2) receive(2 * size - 3 - rank, MPI_COMM_WORLD);
}

/* All but the last two ranks leave `how`, and those two see it. */
static void leave_early(const char *how) {
    if (rank < size - 2) {
        MPI_Finalize();
        if (!strcmp(how, "linger")) pause();
        strcmp(how, "exit") ? _exit(0) : exit(0);
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int other = 0; other < size - 2; other++) CHECK_ERROR(receive(other, MPI_COMM_WORLD), MPIX_ERR_PROC_FINALIZED, "");
    /* By now a leaver's end would have been taken for a death. */
    sleep(1);
    deadlock_last_two();
}

/* The ranks that are listed die together. The others all hear of it, and then deadlock in a ring. */
static void survive(char **victims) {
    MPI_Comm rest;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (char **victim = victims; *victim; victim++)
        if (atoi(*victim) == rank) usleep(300000), _exit(0);
    for (; *victims; victims++) CHECK_ERROR(receive(atoi(*victims), MPI_COMM_WORLD), MPIX_ERR_PROC_FAILED, "");
    MPIX_Comm_shrink(MPI_COMM_WORLD, &rest);
    MPI_Comm_rank(rest, &rank);
    MPI_Comm_size(rest, &size);
    receive((rank + 1) % size, rest);
}

static void use_sessions(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Group_rank(group, &rank);
    MPI_Group_free(&group);
    /* It outlives the others, none of whose ends is a death. */
    if (rank == 1) sleep(1), puts("outlived");
    MPI_Session_finalize(&session);
    rank % 2 ? exit(0) : _exit(0);
}

int main(int argc, char **argv) {
    const char *act = argv[1];
    int level;
    signal(SIGUSR1, SIG_IGN); /* Hydra's way to tell of a death */
    if (!strcmp(act, "sessions")) use_sessions();
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!strcmp(act, "ring")) {
        MPI_Ssend(NULL, 0, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
    } else if (!strcmp(act, "partial")) {
        deadlock_last_two();
        pause();
    } else if (!strcmp(act, "leave")) {
        leave_early(argv[2]);
    } else if (!strcmp(act, "die")) {
        /* No rank waits, and a child keeps the dead one's sockets open if there is a third argument. */
        if (rank == atoi(argv[2]) && (argc < 4 || fork())) usleep(300000), _exit(0);
        if (rank == atoi(argv[2])) await_mark("buried"), _exit(0);
        pause();
    } else if (!strcmp(act, "survive")) {
        survive(argv + 2);
    } else if (!strcmp(act, "outlast")) {
        /* The first two ranks are on a host that is about to be lost. */
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        if (rank == 0) sleep(1), mark("computing");
        if (rank < 2) pause();
        for (int other = 0; other < 2; other++) CHECK_ERROR(receive(other, MPI_COMM_WORLD), MPIX_ERR_PROC_FAILED, "");
        deadlock_last_two();
    } else if (!strcmp(act, "abort")) {
        MPI_Abort(MPI_COMM_WORLD, 7);
    } else {
        CHECK(!strcmp(act, "slow"));
        if (rank == 0) mark("computing"), await_mark("done");
        for (int other = 1; rank == 0 && other < size; other++) MPI_Send(NULL, 0, MPI_INT, other, 0, MPI_COMM_WORLD);
        if (rank > 0) receive(0, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
