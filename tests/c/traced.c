// The jobs that tests/scripts/traced.sh traces. Here they run with the journals on, and check their data.
// test: ranks=3 flags="--trace t.json --profile --report r.html" abi=both expect="MPI_Allreduce"
// test: ranks=3 flags="--trace t.json --check" networks=tcp,ofi
// test: args=threads flags="--trace t.json"
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

static int rank, size;
static char out[1 << 20], in[1 << 20];

// Each way in which a message can move, ten times round the ring.
static void ring(void) {
    int right = (rank + 1) % size, left = (rank + size - 1) % size, lengths[] = {8, 1000, sizeof out}, sum;
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_name(comm, "\"a\\\" </script><b>&amp;\x1b[2J\n\xc3\xa9\xff");
    for (int round = 0; round < 10; round++) {
        for (int tag = 0; tag < 3; tag++) {
            MPI_Request requests[2];
            out[lengths[tag] - 1] = (char)(rank + round);
            MPI_Irecv(in, lengths[tag], MPI_CHAR, round % 2 ? left : MPI_ANY_SOURCE, tag, comm, &requests[0]);
            MPI_Isend(out, lengths[tag], MPI_CHAR, right, tag, comm, &requests[1]);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
            CHECK_EQ(in[lengths[tag] - 1], left + round);
        }
        if (rank == 0) MPI_Send(&round, 1, MPI_INT, 1, 7, comm);
        if (rank == 1) MPI_Recv(&sum, 1, MPI_INT, 0, 7, comm, MPI_STATUS_IGNORE);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        CHECK_EQ(sum, size * (size - 1) / 2);
    }
    MPI_Comm_free(&comm);
}

static void *exchange(void *tag) {
    int got, other = 1 - rank, own = (int)(long)tag;
    MPI_Sendrecv(&own, 1, MPI_INT, other, own, &got, 1, MPI_INT, other, own, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(got, own);
    return NULL;
}

static void threads(void) {
    pthread_t all[3];
    for (long i = 0; i < 3; i++) CHECK_EQ(pthread_create(&all[i], NULL, exchange, (void *)i), 0);
    for (int i = 0; i < 3; i++) pthread_join(all[i], NULL);
}

static void atomics(void) {
    long *counter, one = 1, old;
    MPI_Win win;
    MPI_Win_allocate(sizeof one, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &win);
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < 5000; i++) MPI_Fetch_and_op(&one, &old, MPI_LONG, 0, 0, MPI_SUM, win);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

// The two halves have one name, and the same function is called on them from two lines.
static void halves(void) {
    MPI_Comm half;
    MPI_Win win;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half), MPI_Comm_set_name(half, "half");
    for (int i = 0; i < 3 + rank % 2; i++) MPI_Barrier(half); // in a loop
    MPI_Barrier(half); // once
    MPI_Win_create(in, sizeof in, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_Win_set_name(win, "cells");
    MPI_Win_fence(0, win);
    if (rank == 0) MPI_Put(out, 3072, MPI_CHAR, 1, 0, 3072, MPI_CHAR, win);
    if (rank == 2) MPI_Get(out, 256, MPI_INT, 3, 0, 256, MPI_INT, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win), MPI_Comm_free(&half);
}

static void polls(void) {
    for (int i = 0, found; i < 1000; i++) MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

static void spawn(char *program) {
    MPI_Comm other;
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL) {
        char *arguments[] = {"spawn", NULL};
        MPI_Comm_spawn(program, arguments, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
        MPI_Ssend(out, 4321, MPI_CHAR, 1, 0, other);
    } else if (rank == 1) {
        MPI_Recv(in, 4321, MPI_CHAR, 0, 0, other, MPI_STATUS_IGNORE);
    }
    MPI_Comm_disconnect(&other);
}

// The first broadcast opens the connections.
static void late(void) {
    char mark[32];
    MPI_Bcast(out, 8, MPI_CHAR, 0, MPI_COMM_WORLD);
    snprintf(mark, sizeof mark, "ready.%d", rank);
    fclose(fopen(mark, "w"));
    while (rank == 0 && access("go", F_OK) != 0) usleep(1000);
    MPI_Bcast(out, 8, MPI_CHAR, 0, MPI_COMM_WORLD);
}

// Once rank 0 has heard from all, they are in a call that they cannot leave.
static void fail(const char *how) {
    if (rank != 0) MPI_Sendrecv(out, 1, MPI_CHAR, 0, 0, in, 1, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int other = 1; other < size; other++) MPI_Recv(in, 1, MPI_CHAR, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!strcmp(how, "abort")) MPI_Abort(MPI_COMM_WORLD, 9);
    if (!strcmp(how, "crash")) raise(SIGSEGV);
    if (!strcmp(how, "kill")) raise(SIGKILL);
    if (!strcmp(how, "interrupt")) kill(getppid(), SIGINT);
    if (!strcmp(how, "deadlock")) MPI_Probe(1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (;;) pause();
}

int main(int argc, char **argv) {
    const char *job = argc > 1 ? argv[1] : "ring";
    int level = strcmp(job, "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE;
    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!strcmp(job, "ring")) ring();
    else if (!strcmp(job, "threads")) threads();
    else if (!strcmp(job, "atomics")) atomics();
    else if (!strcmp(job, "halves")) halves();
    else if (!strcmp(job, "polls")) polls();
    else if (!strcmp(job, "spawn")) spawn(argv[0]);
    else if (!strcmp(job, "late")) late();
    else fail(job);
    return MPI_Finalize();
}
