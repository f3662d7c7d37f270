/* A small job for the tests of launchers. Its first argument says what it does. */
#include "../c/check.h"
#include <mpi.h>
#include <signal.h>
#include <unistd.h>

static int rank, size;
static volatile sig_atomic_t is_signalled;

static void note_signal(int number) {
    is_signalled = number;
}

/* Checks a message between every two ranks of `comm`, and prints their hosts in order. */
static void show(MPI_Comm comm) {
    int me, count, length;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &count);
    int sent[count], received[count];
    char name[MPI_MAX_PROCESSOR_NAME], names[count][MPI_MAX_PROCESSOR_NAME];
    for (int other = 0; other < count; other++) sent[other] = me * count + other;
    MPI_Alltoall(sent, 1, MPI_INT, received, 1, MPI_INT, comm);
    for (int other = 0; other < count; other++) CHECK_EQ(received[other], other * count + me);
    MPI_Get_processor_name(name, &length);
    MPI_Gather(name, sizeof name, MPI_CHAR, names, sizeof name, MPI_CHAR, 0, comm);
    for (int other = 0; me == 0 && other < count; other++) printf("%s%c", names[other], other + 1 < count ? ' ' : '\n');
}

static void show_both(MPI_Comm other, int high) {
    MPI_Comm all;
    MPI_Intercomm_merge(other, high, &all);
    show(all);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&other);
}

static int await_last(void) {
    return MPI_Recv(NULL, 0, MPI_INT, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void await_file(const char *name) {
    while (access(name, F_OK)) usleep(10000);
}

/* The network fails before the ranks' `first` message, or while their connection is `idle` or `busy`. */
static void outlast_outage(const char *when, const char *ready) {
    if (strcmp(when, "first")) MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1) fclose(fopen(ready, "w"));
    await_file("cut");
    if (!strcmp(when, "idle") && rank == 0) await_last();
    else if (!strcmp(when, "idle")) await_file("mended"), MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    show(MPI_COMM_WORLD);
}

/* Two sessions in turn and then no exit handler; given a code, the second aborts while others are busy. */
static int open_sessions(int code) {
    MPI_Session session;
    MPI_Group world;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Session_finalize(&session);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Group_rank(world, &rank);
    if (code) rank == 0 ? MPI_Abort(MPI_COMM_SELF, code) : pause();
    MPI_Group_free(&world);
    _exit(MPI_Session_finalize(&session));
}

int main(int argc, char **argv) {
    char port[MPI_MAX_PORT_NAME], version[MPI_MAX_LIBRARY_VERSION_STRING];
    const char *act = argc > 1 ? argv[1] : "show";
    int length;
    MPI_Comm other;
    MPI_Get_library_version(version, &length);
    CHECK(strstr(version, "Campion"));
    if (!strcmp(act, "sessions")) return open_sessions(atoi(argv[2]));
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_get_parent(&other);
    int last = rank == size - 1;

    if (other != MPI_COMM_NULL) {
        show_both(other, 1);
    } else if (!strcmp(act, "show")) {
        show(MPI_COMM_WORLD);
    } else if (!strcmp(act, "child")) {
        if (last) CHECK_EQ(system(argv[0]), 0);
    } else if (!strcmp(act, "vanish")) {
        /* The others outlast the last rank, which runs no exit handler. */
        MPI_Finalize();
        if (last) _exit(0);
        usleep(300000);
        return puts("outlasted") < 0;
    } else if (!strcmp(act, "leave")) {
        if (rank == 0) await_last();
    } else if (!strcmp(act, "crash") || !strcmp(act, "abort")) {
        if (last) act[0] == 'c' ? raise(SIGKILL) : MPI_Abort(MPI_COMM_WORLD, 7);
        await_last();
    } else if (!strcmp(act, "compute")) {
        /* The last rank makes no call until its host is lost; then the others go on if they may. */
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        MPI_Barrier(MPI_COMM_WORLD);
        if (last) fclose(fopen("computing", "w")), pause();
        CHECK_ERROR(await_last(), MPIX_ERR_PROC_FAILED, "");
        MPIX_Comm_shrink(MPI_COMM_WORLD, &other);
        show(other);
    } else if (!strcmp(act, "save")) {
        signal(SIGTERM, note_signal);
        MPI_Barrier(MPI_COMM_WORLD);
        if (last) fclose(fopen("computing", "w"));
        while (!is_signalled) usleep(10000);
        for (int second = 0; second < 3; second++) sleep(1);
        show(MPI_COMM_WORLD);
    } else if (!strcmp(act, "outage")) {
        outlast_outage(argv[2], argv[3]);
    } else if (!strcmp(act, "spawn")) {
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
        show_both(other, 0);
    } else if (!strcmp(act, "accept")) {
        if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port), MPI_Publish_name("job", MPI_INFO_NULL, port);
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
        if (rank == 0) MPI_Unpublish_name("job", MPI_INFO_NULL, port), MPI_Close_port(port);
        show_both(other, 0);
    } else {
        CHECK(!strcmp(act, "connect"));
        MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
        while (rank == 0 && MPI_Lookup_name("job", MPI_INFO_NULL, port) != MPI_SUCCESS) usleep(10000);
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
        show_both(other, 1);
    }
    return MPI_Finalize();
}
