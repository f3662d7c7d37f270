// Spawned jobs finalize and fail with their parents while they are connected, and on their own afterwards.
// test: ranks=1,2,alone args="connected late"
// test: ranks=2 args="connected late" flags="-launcher fork -hosts a,b" env=CAMPION_TCP_INTERFACES=lo
// test: ranks=1,2,alone args="freed late"
// test: ranks=1,2,alone args="disconnected stays"
// test: ranks=1,2,alone args="one-sided leaves"
// test: ranks=1,2 args="disconnected crashes" status=137 expect=SIGKILL expect="the parents went on"
// test: ranks=2 args="disconnected crashes" flags="-launcher fork -hosts a,b" env=CAMPION_TCP_INTERFACES=lo status=137 expect="the parents went on"
// test: ranks=alone args="disconnected crashes" expect="the parents went on"
// test: ranks=2 args="disconnected aborts" status=7 expect="the parents went on"
// test: ranks=2 args="disconnected deadlocks" status=1 expect=deadlock expect="the parents went on"
// test: ranks=2 args="disconnected orphaned" status=137 expect="the children went on"
// test: ranks=2 args="duplicated crashes" status=137 reject="the parents went on"
// test: ranks=2 args="freed crashes" status=137 reject="the parents went on"
#include "marks.h"
#include <signal.h>

static const char *link_is, *child_does;
static int rank;

static int is(const char *word) { return !strcmp(link_is, word) || !strcmp(child_does, word); }

/* Returns once the other job's last rank is gone, and the launcher has had time to end this one too. */
static void outlive(int pid) {
    while (!kill(pid, 0)) usleep(2000);
    sleep(1);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int size, others, pid = getpid(), other_pid;
    MPI_Comm other, copy;
    link_is = argv[1], child_does = argv[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_get_parent(&other);
    int is_child = other != MPI_COMM_NULL;
    if (!is_child) MPI_Comm_spawn(argv[0], argv + 1, 3, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Comm_remote_size(other, &others);
    MPI_Allreduce(rank == size - 1 ? &pid : &(int){0}, &other_pid, 1, MPI_INT, MPI_MAX, other);
    if (is("duplicated")) MPI_Comm_dup(other, &copy);
    if (is("freed")) MPI_Comm_free(&other);
    else if (!is("connected") && !(is("one-sided") && is_child)) MPI_Comm_disconnect(&other);

    if (is("late")) {
        if (is_child && rank == 2) dawdle(), mark("child", 2);
        MPI_Finalize();
        CHECK(is_marked("child", 2));
        return 0;
    } else if (is("stays")) {
        if (is_child) await_mark("parent", 0);
    } else if (is("leaves")) {
        for (int child = 0; !is_child && child < others; child++) await_mark("child", child);
    } else if (is_child == is("orphaned")) {
        outlive(other_pid);
        if (is("crashes") && is("disconnected")) {
            char *again[] = {"disconnected", "stays", NULL};
            MPI_Comm_spawn(argv[0], again, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
            MPI_Allreduce(&pid, &other_pid, 1, MPI_INT, MPI_MAX, other);
            MPI_Comm_disconnect(&other);
        }
        printf("the %s went on\n", is_child ? "children" : "parents");
    } else {
        if (rank == 0 && is("aborts")) MPI_Abort(MPI_COMM_WORLD, 7);
        if (rank == 0 && !is("deadlocks")) raise(SIGKILL);
        MPI_Recv(NULL, 0, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    mark(is_child ? "child" : "parent", rank);
}
