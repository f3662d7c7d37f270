/* The helper thread starts only when it is needed, and the program cannot tell that it is there. */
// test: args=unneeded ranks=1,2,3 networks=none
// test: args=signals networks=none,tcp,ofi
// test: args=forks networks=none,tcp,ofi
// test: args=own_code networks=none,tcp
// test: args=exit networks=none,tcp,ofi status=3 reject=SIG reject=panic
#define _GNU_SOURCE
#include "absence.h"
#include <signal.h>
#include <sys/wait.h>

enum { SIZE = 1 << 20 };
static char out[SIZE], in[SIZE];
static MPI_Request pending;
static volatile int calls, is_away;

static int threads(void) {
    glob_t tasks;
    CHECK_EQ(glob("/proc/self/task/*", 0, NULL, &tasks), 0);
    return tasks.gl_pathc;
}

static void check_caller(void) { CHECK(gettid() == getpid() && !is_away), calls++; }

static void add(void *from, void *to, int *count, MPI_Datatype *type) {
    check_caller();
    for (int k = 0; k < *count; k++) ((int *)to)[k] += ((int *)from)[k];
}

static int query(void *state, MPI_Status *status) { return check_caller(), MPI_SUCCESS; }
static int release(void *state) { return check_caller(), MPI_SUCCESS; }
static int cancel(void *state, int complete) { return MPI_SUCCESS; }

/* A long exchange as an operation of the program's own. */
static int progress(void *state) {
    MPI_Request *parts = state;
    int done;
    check_caller();
    if (parts[1] == MPI_REQUEST_NULL) MPI_Isendrecv(out, SIZE, MPI_CHAR, (rank + 1) % ranks, 1, in, SIZE, MPI_CHAR, MPI_ANY_SOURCE, 1, WORLD, parts + 1);
    MPI_Test(parts + 1, &done, MPI_STATUS_IGNORE);
    return done ? MPI_Grequest_complete(parts[0]) : MPI_SUCCESS;
}

static void own_code(void) {
    static int sums[SIZE / 4];
    MPI_Request parts[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL}, requests[2];
    MPI_Op op;
    MPI_Op_create(add, 1, &op);
    sums[9] = 1;
    MPIX_Grequest_start_progress(progress, query, release, cancel, parts, parts), requests[0] = parts[0];
    MPI_Iallreduce(MPI_IN_PLACE, sums, LENGTH(sums), MPI_INT, op, WORLD, requests + 1);
    /* A transfer that rank 0's helper has ended shows that it was at work meanwhile. */
    if (pending != MPI_REQUEST_NULL && rank == 0) is_away = 1, signal_file("away"), await_file("done"), is_away = 0;
    if (pending != MPI_REQUEST_NULL && rank == 1) {
        await_file("away");
        for (int round = 0; round < 20; round++) MPI_Testall(2, requests, &(int){0}, MPI_STATUSES_IGNORE), usleep(2000);
        MPI_Ssend(out, SIZE, MPI_CHAR, 0, 9, WORLD), signal_file("done");
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(calls >= 3 && sums[9] == ranks);
}

static void unneeded(int at_start) {
    int next = (rank + 1) % ranks;
    MPI_Request request;
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    for (int size = 1; size <= SIZE; size *= 32) {
        MPI_Sendrecv(out, size, MPI_CHAR, next, 0, in, size, MPI_CHAR, MPI_ANY_SOURCE, 0, copy, MPI_STATUS_IGNORE);
        MPI_Sendrecv_replace(in, size, MPI_CHAR, next, 0, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 0 && ranks > 1) MPI_Ssend(out, size, MPI_CHAR, 1, 2, WORLD), MPI_Send(out, size, MPI_CHAR, 1, 2, WORLD);
        for (int k = 0; k < 2 && rank == 1; k++) MPI_Recv(in, size, MPI_CHAR, 0, 2, WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(out, in, size, MPI_BYTE, MPI_BOR, WORLD), MPI_Bcast(in, size, MPI_CHAR, 0, WORLD);
        MPI_Alltoall(out, size / ranks, MPI_CHAR, in, size / ranks, MPI_CHAR, WORLD);
    }
    MPI_Isend(out, 8, MPI_CHAR, next, 3, WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Recv(in, 8, MPI_CHAR, MPI_ANY_SOURCE, 3, WORLD, MPI_STATUS_IGNORE);
    MPIX_Comm_agree(copy, &(int){1}), MPI_Comm_free(&copy);
    CHECK_EQ(threads(), at_start);
    own_code();
    CHECK_EQ(threads(), at_start);
}

/* A signal that the program blocks after the helper has started stays for the program to take. */
static void signals(void) {
    char path[64], line[256];
    unsigned long long blocked = 0;
    sigset_t set;
    sprintf(path, "/proc/self/task/%d/status", helper_thread());
    for (FILE *status = fopen(path, "r"); fgets(line, sizeof line, status);) sscanf(line, "SigBlk: %llx", &blocked);
    for (int number = 1; number <= SIGRTMAX; number++)
        if (number != SIGKILL && number != SIGSTOP && (number < 32 || number >= SIGRTMIN)) CHECK(blocked >> (number - 1) & 1);
    sigemptyset(&set), sigaddset(&set, SIGUSR2);
    if (getenv("CAMPION_TRANSPORT") && !strcmp(getenv("CAMPION_TRANSPORT"), "ofi")) return; /* Its threads are libfabric's. */
    sigprocmask(SIG_BLOCK, &set, NULL), kill(getpid(), SIGUSR2);
    CHECK_EQ(sigwaitinfo(&set, NULL), SIGUSR2);
}

/* Rank 0 forks, and at last exits, while its helper takes one strided message after another. */
static void under_traffic(int exits) {
    enum { MESSAGES = 60 };
    static MPI_Request requests[MESSAGES];
    MPI_Datatype type;
    char *all = calloc(MESSAGES, SIZE / 4);
    MPI_Type_vector(SIZE / 64, 8, 16, MPI_CHAR, &type), MPI_Type_commit(&type);
    for (int k = 0; k < MESSAGES && rank == 0; k++) MPI_Irecv(all + k * (SIZE / 4), 1, type, 1, 4, WORLD, requests + k);
    MPI_Barrier(WORLD);
    for (int k = 0; k < MESSAGES && rank == 1; k++) {
        MPI_Ssend(memset(out, k, SIZE), 1, type, 0, 4, WORLD);
        if (k == (exits ? 5 : MESSAGES - 1)) signal_file("done");
    }
    if (rank == 1 && exits) pause();
    if (rank == 1) return;
    if (exits) await_file("done"), exit(3);
    do {
        int status;
        if (fork() == 0) exit(threads() == 1 ? 7 : 8);
        wait(&status);
        CHECK_EQ(status, 7 << 8);
    } while (unlink("done"));
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    for (int k = 0; k < MESSAGES; k++) CHECK_EQ(all[(k + 1) * (SIZE / 4) - 16], k);
}

int main(int argc, char **argv) {
    static char awaited[SIZE];
    start(MPI_THREAD_SINGLE);
    pending = MPI_REQUEST_NULL;
    if (!strcmp(argv[1], "unneeded")) {
        unneeded(threads());
    } else {
        MPI_Irecv(awaited, SIZE, MPI_CHAR, !rank, 9, WORLD, &pending);
        while (!helper_thread()) usleep(500);
        if (!strcmp(argv[1], "signals")) signals();
        else if (!strcmp(argv[1], "own_code")) own_code();
        else under_traffic(!strcmp(argv[1], "exit"));
        MPI_Cancel(&pending), MPI_Wait(&pending, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    /* The kernel may list a thread for a moment after it has been joined. */
    while (helper_thread()) usleep(500);
}
