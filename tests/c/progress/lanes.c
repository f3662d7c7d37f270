/* Under MPI_THREAD_MULTIPLE communicators lie on several lanes, and the program cannot tell. */
// test: args=threads ranks=1,2,3
// test: args=threads env=CAMPION_SPIN_MICROSECONDS=0
// test: args=waits ranks=1,2
// test: args=waits env=CAMPION_SPIN_MICROSECONDS=0
// test: args=unattended env=CAMPION_HELPER_THREAD=0
// test: args=unattended env=CAMPION_HELPER_THREAD=0 env=CAMPION_SPIN_MICROSECONDS=0
// test: args=revoked ranks=2,3
// test: args=finalized
// test: args=last_words env=CAMPION_FINALIZE=leave networks=none
// test: args=deadlock status=1 expect="mpiexec: deadlock: ranks 0-1" expect="tag 41" expect="tag 42" expect="copy 2" expect="copy 3"
#include "absence.h"
#include <pthread.h>

/* More than there are lanes, so some share one. */
enum { COMMS = 10, ROUNDS = 60, LONG = 300000 };
static MPI_Comm comms[COMMS];
static MPI_Request requests[COMMS];
static int next, previous, values[COMMS];

static void on_each_comm(void *(*body)(void *)) {
    pthread_t threads[COMMS];
    for (long k = 0; k < COMMS; k++) pthread_create(threads + k, NULL, body, (void *)k);
    for (int k = 0; k < COMMS; k++) pthread_join(threads[k], NULL);
}

static void *converse(void *which) {
    int k = (long)which, sum;
    unsigned char *source = filled(LONG + ROUNDS + COMMS, 0), *in = malloc(LONG);
    for (int round = 0; round < ROUNDS; round++) {
        int size = (int[]){8, 3000, LONG}[round % 3];
        MPI_Request request;
        MPI_Isend(source + round + k, size, MPI_BYTE, next, 0, comms[k], &request);
        MPI_Recv(in, LONG, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[k], MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(!memcmp(in, source + round + k, size));
        MPI_Iallreduce(&k, &sum, 1, MPI_INT, MPI_SUM, comms[k], &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQ(sum, k * ranks);
        if (round % 20 == 19) {
            MPI_Comm old = comms[k];
            MPI_Comm_split(old, 0, rank, comms + k), MPI_Comm_free(&old);
        }
    }
    return free(source), free(in), NULL;
}

static void post_all(void) {
    for (int k = 0; k < COMMS; k++) values[k] = -1, MPI_Irecv(values + k, 1, MPI_INT, previous, 0, comms[k], requests + k);
}

/* Some come so late that the waiter sleeps. */
static void *send_late(void *which) {
    int k = (long)which;
    usleep(k * 7 % COMMS * 700);
    return MPI_Ssend(&k, 1, MPI_INT, next, 0, comms[k]), NULL;
}

static void *send_all(void *unused) { return on_each_comm(send_late), NULL; }

static void waits(void) {
    for (int round = 0; round < 18; round++) {
        pthread_t sender;
        int indices[COMMS], found, count;
        post_all(), pthread_create(&sender, NULL, send_all, NULL);
        for (int left = COMMS; left; left -= count) {
            count = 1;
            switch (round % 6) {
            case 0: MPI_Waitany(COMMS, requests, indices, MPI_STATUS_IGNORE); break;
            case 1: MPI_Testany(COMMS, requests, indices, &count, MPI_STATUS_IGNORE); break;
            case 2: MPI_Waitsome(COMMS, requests, &count, indices, MPI_STATUSES_IGNORE); break;
            case 3: MPI_Testsome(COMMS, requests, &count, indices, MPI_STATUSES_IGNORE); break;
            case 4: MPI_Waitall(COMMS, requests, MPI_STATUSES_IGNORE), count = COMMS; break;
            case 5: MPI_Testall(COMMS, requests, &found, MPI_STATUSES_IGNORE), count = found * COMMS; break;
            }
            CHECK(count >= 0 && count <= left);
            for (int k = 0; k < count && round % 6 < 4; k++) CHECK_EQ(values[indices[k]], indices[k]);
        }
        for (int k = 0; k < COMMS; k++) CHECK(requests[k] == MPI_REQUEST_NULL && values[k] == k);
        pthread_join(sender, NULL);
    }
}

/* A rank that waits or tests on one lane serves all the others. */
static void unattended(void) {
    for (int home = 0; home < 4; home++) {
        if (rank == 0) post_all();
        for (int found = 0; rank == 0 && home % 2 && !found;) MPI_Iprobe(1, 1, comms[home], &found, MPI_STATUS_IGNORE);
        for (long k = 0; k < COMMS && rank == 1; k++) send_late((void *)k);
        if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 0, 1, comms[home]);
        else MPI_Recv(NULL, 0, MPI_INT, 1, 1, comms[home], MPI_STATUS_IGNORE), MPI_Waitall(COMMS, requests, MPI_STATUSES_IGNORE);
        for (int k = 0; k < COMMS && rank == 0; k++) CHECK_EQ(values[k], k);
    }
}

/* The odd ones are revoked, and the others go on. */
static void *meet_revocation(void *which) {
    int k = (long)which, flag = 1;
    MPI_Comm smaller;
    if (k % 2 == 0) return converse(which);
    MPI_Comm_set_errhandler(comms[k], MPI_ERRORS_RETURN);
    if (rank == 0) usleep(k * 2000), MPIX_Comm_revoke(comms[k]);
    CHECK_ERROR(MPI_Recv(NULL, 0, MPI_INT, 0, 0, comms[k], MPI_STATUS_IGNORE), MPIX_ERR_REVOKED, "");
    CHECK_EQ(MPIX_Comm_agree(comms[k], &flag), MPI_SUCCESS);
    CHECK_EQ(MPIX_Comm_shrink(comms[k], &smaller), MPI_SUCCESS);
    MPI_Comm_free(comms + k), comms[k] = smaller;
    return converse(which);
}

/* What was sent before the end arrives on every lane, and only then is the sender missed. */
static void *outlive(void *which) {
    int k = (long)which;
    MPI_Comm_set_errhandler(comms[k], MPI_ERRORS_RETURN);
    for (int round = 0, value; round < ROUNDS; round++) {
        if (rank == 1) MPI_Send(&round, 1, MPI_INT, 0, 0, comms[k]);
        else CHECK(!MPI_Recv(&value, 1, MPI_INT, 1, 0, comms[k], MPI_STATUS_IGNORE) && value == round);
    }
    if (rank == 0) CHECK_ERROR(MPI_Recv(NULL, 0, MPI_INT, 1, 0, comms[k], MPI_STATUS_IGNORE), MPIX_ERR_PROC_FINALIZED, "");
    return NULL;
}

static void deadlock(void) {
    MPI_Irecv(NULL, 0, MPI_INT, next, 41, comms[2], requests), MPI_Irecv(NULL, 0, MPI_INT, next, 42, comms[3], requests + 1);
    if (rank == 0) MPI_Waitany(2, requests, values, MPI_STATUS_IGNORE);
    else MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv) {
    char name[16];
    start(MPI_THREAD_MULTIPLE);
    next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    for (int k = 0; k < COMMS; k++) MPI_Comm_dup(WORLD, comms + k), sprintf(name, "copy %d", k), MPI_Comm_set_name(comms[k], name);
    int is_late = !strcmp(argv[1], "last_words");
    if (is_late && rank == 0) await_file("finalized");
    if (is_late || !strcmp(argv[1], "finalized")) on_each_comm(outlive);
    else if (!strcmp(argv[1], "threads")) on_each_comm(converse);
    else if (!strcmp(argv[1], "waits")) waits();
    else if (!strcmp(argv[1], "unattended")) unattended();
    else if (!strcmp(argv[1], "revoked")) on_each_comm(meet_revocation);
    else deadlock();
    MPI_Finalize();
    if (is_late && rank == 1) signal_file("finalized");
}
