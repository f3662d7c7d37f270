/* An id and an array in one message: each length, layout and pair of calls, from threads, and what is refused. */
// test: ranks=2 abi=all cflags=-pthread
// test: ranks=1 cflags=-pthread
// test: ranks=2 cflags=-pthread env=CAMPION_SINGLE_COPY=0 env=CAMPION_UNEXPECTED_BUDGET=1
// test: ranks=2 cflags=-pthread env=CAMPION_WAY=buffered
// test: ranks=2 cflags=-pthread networks=tcp,strict
// test: ranks=2 cflags=-pthread flags=--check args=valid
#include "pattern.h"
#include <pthread.h>
#include <stdint.h>

static const int sizes[] = {0, 1, 8, 9, 120, 121, 248, 249, 492, 493, 1016, 1017, 8184, 8185, 16384, 65528, 65529, 300000, 2500000};
static const MPI_Count FIRST_ID = -((MPI_Count)1 << 40);
enum { THREADS = 3, ROUNDS = 18, FLOOD = 3000 };
static int next, previous;

typedef struct { unsigned char *bytes; MPI_Count id, count; int calls; } Place;

static void *note(MPI_Count id, MPI_Count count, void *state) {
    Place *place = state;
    int flag;
    MPI_Iprobe(MPI_ANY_SOURCE, 99, WORLD, &flag, MPI_STATUS_IGNORE); /* No lock is held. */
    place->id = id, place->count = count, place->calls++;
    return place->bytes;
}

/* The items are every `step`th byte. */
static void exchange(int size, int send_step, int receive_step, int is_probed) {
    MPI_Datatype types[3] = {[1] = MPI_BYTE};
    MPI_Type_create_resized(MPI_BYTE, 0, 2, &types[2]);
    MPI_Type_commit(&types[2]);
    unsigned char *mine = filled((long)size * send_step, rank);
    Place place = {calloc((long)size * receive_step + 1, 1)};
    MPI_Request request;
    MPI_Status status;
    MPI_Count id = 0;
    MPIX_Isend_with_id_c(FIRST_ID + size, mine, size, types[send_step], next, 5, WORLD, &request);
    if (is_probed) {
        MPI_Message message;
        int64_t peeked;
        MPI_Mprobe(previous, 5, WORLD, &message, MPI_STATUS_IGNORE);
        MPIX_Mpeek(&peeked, 1, MPI_INT64_T, message, MPI_STATUS_IGNORE);
        CHECK_EQ(peeked, FIRST_ID + size);
        MPIX_Mrecv_with_id(&id, note, &place, types[receive_step], &message, &status);
        CHECK(message == MPI_MESSAGE_NULL);
    } else {
        MPIX_Recv_with_id(&id, note, &place, types[receive_step], MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(id == FIRST_ID + size && place.id == id && place.count == size && place.calls == 1);
    CHECK(status.MPI_SOURCE == previous && status.MPI_TAG == 5 && count_of(&status, MPI_BYTE) == size);
    for (long at = 0; at <= (long)size * receive_step; at++) {
        int is_item = at % receive_step == 0 && at / receive_step < size;
        CHECK_EQ(place.bytes[at], is_item ? byte_at(at / receive_step * send_step, previous) : 0);
    }
    free(mine), free(place.bytes), MPI_Type_free(&types[2]);
}

static int size_of(MPI_Count id) { return sizes[id % (LENGTH(sizes) - 1)]; }

static void *produce(void *first) {
    for (MPI_Count id = (intptr_t)first; id < (intptr_t)first + ROUNDS; id++) {
        unsigned char *bytes = filled(size_of(id), id);
        MPIX_Send_with_id(id, bytes, size_of(id), MPI_BYTE, next, 6, WORLD);
        free(bytes);
    }
    return NULL;
}

static void *allocate(MPI_Count id, MPI_Count count, void *all) {
    CHECK(id >= 0 && id < THREADS * ROUNDS && count == size_of(id) && !((void **)all)[id]);
    return ((void **)all)[id] = malloc(count + 1);
}

static void *consume(void *all) {
    MPI_Count id;
    for (int round = 0; round < ROUNDS; round++) MPIX_Recv_with_id(&id, allocate, all, MPI_BYTE, previous, 6, WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

static void from_threads(void) {
    unsigned char *all[THREADS * ROUNDS] = {0};
    pthread_t threads[2 * THREADS];
    for (intptr_t i = 0; i < THREADS; i++) {
        pthread_create(&threads[2 * i], NULL, produce, (void *)(i * ROUNDS));
        pthread_create(&threads[2 * i + 1], NULL, consume, all);
    }
    for (int i = 0; i < 2 * THREADS; i++) pthread_join(threads[i], NULL);
    for (int id = 0; id < THREADS * ROUNDS; id++) check_filled(all[id], size_of(id), id), free(all[id]);
}

/* More sends than a ring holds keep their own ids, and their order. */
static void flood(void) {
    static MPI_Request requests[FLOOD];
    unsigned char *mine = filled(400, 1), theirs[400];
    for (int i = 0; i < FLOOD; i++) MPIX_Isend_with_id(i, mine, i % 2 * 400, MPI_BYTE, next, 7, WORLD, &requests[i]);
    for (MPI_Count i = 0, id; i < FLOOD; i++) {
        MPIX_Recv_with_id(&id, note, &(Place){theirs}, MPI_BYTE, previous, 7, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(id, i);
    }
    MPI_Waitall(FLOOD, requests, MPI_STATUSES_IGNORE);
    free(mine);
}

/* A message that is refused is used up, and its send ends. */
static void refusals(int size) {
    unsigned char *mine = filled(size, 0);
    Place nowhere = {0};
    MPI_Request requests[4];
    MPI_Message message;
    MPI_Count id;
    MPI_Isend(mine, 7, MPI_BYTE, next, 8, WORLD, &requests[0]);
    for (int i = 1; i < 4; i++) MPIX_Isend_with_id(i, mine, size, MPI_BYTE, next, 8, WORLD, &requests[i]);
    CHECK_ERROR(MPIX_Recv_with_id(&id, NULL, NULL, MPI_BYTE, previous, 8, WORLD, MPI_STATUS_IGNORE), MPI_ERR_ARG, "place_fn");
    CHECK_ERROR(MPIX_Recv_with_id(&id, note, &nowhere, MPI_BYTE, previous, 8, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "7 bytes");
    CHECK_ERROR(MPIX_Recv_with_id(&id, note, &nowhere, MPI_INT, previous, 8, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "whole items");
    CHECK_EQ(nowhere.calls, 0);
    CHECK_ERROR(MPIX_Recv_with_id(&id, note, &nowhere, MPI_BYTE, previous, 8, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "id 2");
    MPI_Mprobe(previous, 8, WORLD, &message, MPI_STATUS_IGNORE);
    CHECK_ERROR(MPIX_Mrecv_with_id(&id, note, &nowhere, MPI_BYTE, &message, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "id 3");
    CHECK(!MPI_Waitall(4, requests, MPI_STATUSES_IGNORE));
    free(mine);
}

static void nobody(void) {
    Place place = {0};
    MPI_Status status;
    MPI_Count id = 1;
    MPIX_Send_with_id(1, "text", 4, MPI_CHAR, MPI_PROC_NULL, 0, WORLD);
    MPIX_Recv_with_id(&id, note, &place, MPI_CHAR, MPI_PROC_NULL, 0, WORLD, &status);
    CHECK(id == 0 && place.calls == 0 && status.MPI_SOURCE == MPI_PROC_NULL && count_of(&status, MPI_CHAR) == 0);
}

int main(int argc, char **argv) {
    start(MPI_THREAD_MULTIPLE);
    next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    for (int i = 0; i < LENGTH(sizes); i++)
        for (int way = 0; way < (sizes[i] > 300000 ? 2 : 8); way++) exchange(sizes[i], 1 + way / 4, 1 + way / 2 % 2, way % 2);
    from_threads();
    nobody();
    if (argc == 1) {
        flood();
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        refusals(9), refusals(300001);
    }
    MPI_Finalize();
}
