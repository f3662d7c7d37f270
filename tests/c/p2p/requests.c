/* The Wait and Test forms, cancel, persistent requests, buffered sends and MPI_PROC_NULL. */
// test: ranks=2 abi=all
// test: ranks=2 env=CAMPION_UNEXPECTED_BUDGET=1
// test: ranks=2 networks=tcp,strict env=CAMPION_PROGRESS_THREAD=1
#include "pattern.h"

enum { MANY = 100, LARGE = 200000 };
static int peer;

static void null_requests(void) {
    MPI_Request none[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status status;
    int index, flag, value = 5, indices[2];
    MPI_Waitany(2, none, &index, &status);
    CHECK(index == MPI_UNDEFINED && status.MPI_SOURCE == MPI_ANY_SOURCE && status.MPI_TAG == MPI_ANY_TAG);
    MPI_Testany(2, none, &index, &flag, &status);
    CHECK(flag && index == MPI_UNDEFINED);
    MPI_Testsome(2, none, &index, indices, MPI_STATUSES_IGNORE);
    CHECK_EQ(index, MPI_UNDEFINED);
    MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD, none);
    MPI_Wait(none, &status);
    CHECK(value == 5 && status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG && !count_of(&status, MPI_INT));
    MPI_Message message;
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, &status);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
    CHECK(message == MPI_MESSAGE_NULL && status.MPI_SOURCE == MPI_PROC_NULL);
}

/* Each form finds every request once, and Waitany finds them in the order of their completion. */
static void one_by_one(int form, int count) {
    MPI_Request requests[MANY];
    MPI_Status statuses[MANY];
    int got[MANY], indices[MANY];
    for (int tag = 0; tag < count; tag++) MPI_Irecv(&got[tag], 1, MPI_INT, peer, tag, WORLD, &requests[tag]);
    MPI_Barrier(WORLD);
    for (int k = 0; k < count; k++) MPI_Send(&k, 1, MPI_INT, peer, k * 37 % count, WORLD);
    for (int done = 0, found = 1, flag; done < count; done += found) {
        if (form == 0) MPI_Waitany(count, requests, indices, statuses);
        if (form == 1) MPI_Testany(count, requests, indices, &found, statuses);
        if (form == 2) MPI_Waitsome(count, requests, &found, indices, statuses);
        if (form == 3) MPI_Testsome(count, requests, &found, indices, statuses);
        if (form == 4) {
            MPI_Request_get_status_any(count, requests, indices, &found, statuses);
            if (found) MPI_Test(&requests[indices[0]], &flag, MPI_STATUS_IGNORE), CHECK(flag);
        }
        for (int k = 0; k < found; k++) {
            CHECK(requests[indices[k]] == MPI_REQUEST_NULL && statuses[k].MPI_TAG == indices[k]);
            CHECK_EQ(got[indices[k]] * 37 % count, indices[k]);
        }
        if (form == 0) CHECK_EQ(got[indices[0]], done);
    }
    int flag;
    MPI_Request_get_status_some(count, requests, &flag, indices, statuses);
    CHECK_EQ(flag, MPI_UNDEFINED);
}

static void cancelling(void) {
    unsigned char *data = filled(LARGE, rank);
    MPI_Request request;
    int flag;
    for (int size = 1; size <= LARGE; size += LARGE - 1)
        for (int other = 0; other < 2; other++) {
            MPI_Irecv(data, size, MPI_BYTE, other, 1, WORLD, &request);
            MPI_Cancel(&request);
            CHECK(was_cancelled(&request));
            MPI_Issend(data, size, MPI_BYTE, other, 2, WORLD, &request);
            MPI_Cancel(&request);
            CHECK(was_cancelled(&request));
        }
    MPI_Barrier(WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPI_Barrier(WORLD);

    /* A cancel that races with the message loses it in neither case. */
    for (int round = 0; round < 50; round++) {
        if (rank == 0) {
            data[LARGE - 1] = round;
            MPI_Send(data, LARGE, MPI_BYTE, 1, 3, WORLD);
            continue;
        }
        MPI_Irecv(data, LARGE, MPI_BYTE, 0, 3, WORLD, &request);
        for (volatile int spin = 0; spin < round * 2000; spin++) {}
        MPI_Cancel(&request);
        if (was_cancelled(&request)) MPI_Recv(data, LARGE, MPI_BYTE, 0, 3, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(data[LARGE - 1], round);
    }
    free(data);
}

static void persistent(void) {
    int (*inits[])(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *) = {
        MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init, MPI_Bsend_init};
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int mode = 0; mode < LENGTH(inits); mode++) {
        MPI_Request pair[2];
        int in, out, flag;
        MPI_Recv_init(&in, 1, MPI_INT, peer, 0, WORLD, &pair[0]);
        inits[mode](&out, 1, MPI_INT, peer, 0, WORLD, &pair[1]);
        for (out = 0; out < 3; out++) {
            MPI_Start(&pair[0]);
            MPI_Request_get_status_all(2, pair, &flag, MPI_STATUSES_IGNORE);
            CHECK(!flag);
            MPI_Barrier(WORLD);
            MPI_Startall(1, &pair[1]);
            do MPI_Testall(2, pair, &flag, MPI_STATUSES_IGNORE);
            while (!flag);
            CHECK(in == out && pair[0] != MPI_REQUEST_NULL);
            MPI_Request_get_status(pair[0], &flag, MPI_STATUS_IGNORE);
            CHECK(flag);
            MPI_Barrier(WORLD);
        }
        MPI_Request_free(&pair[0]), MPI_Request_free(&pair[1]);
    }
    void *address;
    int size;
    MPI_Buffer_detach(&address, &size);
    CHECK(address == MPI_BUFFER_AUTOMATIC);
}

static void buffered(void) {
    static char room[2 * (LARGE + MPI_BSEND_OVERHEAD)];
    unsigned char *data = filled(LARGE, rank);
    MPI_Request request;
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Bsend(data, 1, MPI_BYTE, peer, 0, comm), MPI_ERR_BUFFER, "no buffer is attached");
    MPI_Comm_attach_buffer(comm, room, sizeof room);
    CHECK_EQ(MPI_Bsend(data, LARGE, MPI_BYTE, peer, 0, comm), MPI_SUCCESS);
    CHECK_EQ(MPI_Ibsend(data, LARGE, MPI_BYTE, peer, 0, comm, &request), MPI_SUCCESS);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_ERROR(MPI_Bsend(data, LARGE, MPI_BYTE, peer, 0, comm), MPI_ERR_BUFFER, "attach a larger one");
    memset(data, 0, LARGE);
    MPI_Comm_iflush_buffer(comm, &request);
    MPI_Barrier(WORLD);
    for (int k = 0; k < 2; k++) MPI_Recv(data, LARGE, MPI_BYTE, peer, 0, comm, MPI_STATUS_IGNORE), check_filled(data, LARGE, peer);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(!MPI_Comm_flush_buffer(comm) && !MPI_Buffer_flush() && !MPI_Buffer_iflush(&request));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    void *address;
    int size;
    MPI_Comm_detach_buffer(comm, &address, &size);
    CHECK(address == room && size == sizeof room);
    MPI_Comm_free(&comm);
    free(data);
}

static void replacing(void) {
    for (int size = 1; size <= LARGE; size += LARGE - 1) {
        unsigned char *data = filled(size, rank), *in = filled(size, 9);
        MPI_Request request;
        MPI_Status status;
        MPI_Sendrecv_replace(data, size, MPI_BYTE, peer, 0, peer, 0, WORLD, &status);
        check_filled(data, size, peer);
        MPI_Isendrecv_replace(data, size, MPI_BYTE, peer, 4, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
        MPI_Wait(&request, &status);
        CHECK(status.MPI_SOURCE == peer && status.MPI_TAG == 4);
        MPI_Isendrecv(data, size, MPI_BYTE, peer, 0, in, size, MPI_BYTE, peer, 0, WORLD, &request);
        MPI_Wait(&request, &status);
        check_filled(in, size, peer);
        free(data), free(in);
    }
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    peer = 1 - rank;
    null_requests();
    for (int form = 0; form < 15; form++) one_by_one(form % 5, form / 5 == 0 ? 5 : MANY);
    cancelling();
    persistent();
    buffered();
    replacing();

    /* A send whose request is freed still arrives after its rank has begun to finalize. */
    unsigned char *data = filled(LARGE, rank);
    MPI_Request request;
    if (rank == 0) MPI_Isend(data, LARGE, MPI_BYTE, 1, 0, WORLD, &request), MPI_Request_free(&request);
    else MPI_Recv(data, LARGE, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE), check_filled(data, LARGE, 0);
    MPI_Finalize();
}
