/* With single copy, a large transfer between named ranks needs only one of them in MPI. The other
 * waits for a file here, so a transfer that needed it would never end. */
// test: ranks=2 networks=none
// test: ranks=2 networks=none env=CAMPION_SPIN_MICROSECONDS=0
#include "pattern.h"
#include <fcntl.h>
#include <unistd.h>

enum { SIZE = 3 << 20 };

static void signal_file(const char *name) { close(creat(name, 0600)); }
static void await_file(const char *name) { while (unlink(name)) usleep(500); }

/* In so many rounds some transfers begin in frames. The rank that leaves may have moved some of those. */
static void leave_midway(int leaver, int size, int room) {
    enum { ROUNDS = 70 };
    unsigned char *source = filled(size + ROUNDS, 0), *data = malloc(size);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int round = 0, done; round < ROUNDS; round++) {
        MPI_Request request;
        if (rank == 0) {
            MPI_Isend(memcpy(data, source + round, size), size, MPI_BYTE, 1, 0, WORLD, &request);
        } else {
            MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
            MPI_Irecv(memset(data, 0, size), room, MPI_BYTE, 0, 0, WORLD, &request);
        }
        if (rank == leaver) {
            for (int look = 0; look < round % 4 * 5; look++)
                usleep(10), MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
            await_file("done");
        } else if (round % 2) {
            /* The leaver may then take over before it goes. */
            usleep(2000);
        }
        int code = MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (rank == 1) CHECK(!memcmp(data, source + round, room) && (room == size || !data[room]));
        CHECK_ERROR(code, rank == 1 && room < size ? MPI_ERR_TRUNCATE : MPI_SUCCESS, "");
        memset(data, 0xee, size);
        if (rank != leaver) signal_file("done");
        MPI_Barrier(WORLD);
    }
    free(source), free(data);
}

/* Many messages for an absent rank leave room in its ring for the news that they have been placed. */
static void leave_a_batch(void) {
    enum { BATCH = 100, EACH = 81000 };
    unsigned char *source = filled(BATCH * EACH + 64, 0), *data = malloc(BATCH * EACH);
    for (int round = 0; round < 64; round++) {
        MPI_Request requests[BATCH];
        /* The sender gets all the chunks that it can. */
        for (int k = 0; k < 8; k++) {
            if (rank) MPI_Send(data, 60000, MPI_BYTE, 0, 0, WORLD);
            else MPI_Recv(data, 60000, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
        }
        for (int k = 0; k < BATCH && rank == 0; k++) MPI_Isend(source + round + k * EACH, EACH, MPI_BYTE, 1, k, WORLD, requests + k);
        MPI_Barrier(WORLD);
        for (int k = 0; k < BATCH && rank == 1; k++) MPI_Irecv(data + k * EACH, EACH, MPI_BYTE, 0, k, WORLD, requests + k);
        if (rank) signal_file("posted");
        await_file(rank ? "done" : "posted");
        MPI_Waitall(BATCH, requests, MPI_STATUSES_IGNORE);
        if (rank) CHECK(!memcmp(data, source + round, BATCH * EACH));
        else signal_file("done");
        MPI_Barrier(WORLD);
    }
    free(source), free(data);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    unsigned char *data = filled(SIZE, rank);
    MPI_Request request;
    if (rank == 0) {
        MPI_Isend(data, SIZE, MPI_BYTE, 1, 0, WORLD, &request);
        await_file("pulled");
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(data, SIZE, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        check_filled(data, SIZE, 0);
        signal_file("pulled");
    }
    /* The receive is posted before the send, after it, and with another message between, short or long. */
    static const int between[] = {0, 0, 4, 200, 5000, 16000};
    static char other[16000];
    for (int round = 0; round < LENGTH(between); round++) {
        /* The sender gets back the buffers that it has lent. */
        for (int swap = 0; swap < 4; swap++) MPI_Sendrecv_replace(other, 1000, MPI_BYTE, !rank, 8, !rank, 8, WORLD, MPI_STATUS_IGNORE);
        if (rank == 0) {
            data = filled(SIZE, 10 + round);
            if (round != 1) await_file("posted");
            if (between[round]) MPI_Send(other, between[round], MPI_BYTE, 1, 9, WORLD);
            MPI_Send(data, SIZE, MPI_BYTE, 1, round, WORLD);
            signal_file("pushed");
        } else {
            if (round == 1) usleep(20000);
            MPI_Irecv(data, SIZE, MPI_BYTE, 0, round, WORLD, &request);
            if (round != 1) signal_file("posted");
            await_file("pushed");
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            check_filled(data, SIZE, 10 + round);
            if (between[round]) MPI_Recv(other, between[round], MPI_BYTE, 0, 9, WORLD, MPI_STATUS_IGNORE);
        }
    }
    leave_a_batch();
    for (int leaver = 0; leaver < 2; leaver++) {
        leave_midway(leaver, 100001 << leaver, 100001 << leaver);
        leave_midway(leaver, 400001 << leaver, 300001 << leaver);
        leave_midway(leaver, 1600001 << leaver, 1600001 << leaver);
    }
    MPI_Finalize();
}
