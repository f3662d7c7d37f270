/* A tool hears of each step of a message, with the callback that suits the threads, and is told what it missed. */
// test: ranks=2 abi=all
// test: ranks=2 abi=all args=threads
#include "check.h"
#include <stddef.h>

enum { SENT, POSTED, UNEXPECTED, MATCHED, KINDS };
static const char *NAMES[] = {"message_sent", "receive_posted", "message_unexpected", "message_matched"};
typedef struct {
    int comm, peer, tag, collective;
    MPI_Count bytes;
} Elements;
typedef struct {
    MPI_T_event_registration handle;
    int count, collective, freed;
    MPI_Count dropped;
    Elements last;
} Tally;

static Tally tallies[KINDS];
static MPI_T_cb_safety required;
static MPI_T_event_instance stale;
static MPI_Count latest;

static void on_event(MPI_T_event_instance event, MPI_T_event_registration handle, MPI_T_cb_safety safety, void *data) {
    Tally *tally = data;
    Elements all;
    MPI_Count time, now, bytes;
    int source, tag;
    CHECK(handle == tally->handle && safety == required && !tally->freed);
    CHECK(!MPI_T_event_copy(event, &all) && !MPI_T_event_read(event, 2, &tag) && !MPI_T_event_read(event, 4, &bytes));
    CHECK(tag == all.tag && bytes == all.bytes && MPI_T_event_read(event, 5, &tag) == MPI_T_ERR_INVALID_INDEX);
    CHECK(!MPI_T_event_get_source(event, &source) && !MPI_T_event_get_timestamp(event, &time));
    CHECK(!MPI_T_source_get_timestamp(source, &now) && latest <= time && time <= now);
    latest = time, stale = event;
    if (all.collective) tally->collective++;
    else tally->count++, tally->last = all;
}

static void on_dropped(MPI_Count count, MPI_T_event_registration handle, int source, MPI_T_cb_safety safety, void *data) {
    Tally *tally = data;
    CHECK(handle == tally->handle && source == 0 && count > 0);
    tally->dropped += count;
}

static void on_freed(MPI_T_event_registration handle, MPI_T_cb_safety safety, void *data) { ((Tally *)data)->freed++; }

static void never(MPI_T_event_instance event, MPI_T_event_registration handle, MPI_T_cb_safety safety, void *data) {
    FAIL("the wrong callback was chosen");
}

static void enrol(int kind, Tally *tally, MPI_T_cb_safety safety) {
    int index;
    CHECK(!MPI_T_event_get_index(NAMES[kind], &index) && !MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &tally->handle));
    CHECK(!MPI_T_event_register_callback(tally->handle, safety, MPI_INFO_NULL, tally, on_event));
    CHECK(!MPI_T_event_set_dropped_handler(tally->handle, on_dropped));
}

static void descriptions(void) {
    char name[64];
    int count = 0, verbosity, bind, value;
    MPI_Datatype types[6] = {0};
    MPI_Aint places[6] = {0};
    MPI_Count rate;
    MPI_T_enum elements;
    MPI_T_source_order order;
    MPI_Info info;
    CHECK(!MPI_T_event_get_info(0, NULL, NULL, NULL, NULL, NULL, &count, NULL, NULL, NULL, NULL, NULL) && count == 5);
    count = 2;
    MPI_T_event_get_info(0, NULL, NULL, NULL, types, places, &count, NULL, NULL, NULL, NULL, NULL);
    CHECK(count == 5 && places[1] == offsetof(Elements, peer) && places[2] == 0);
    CHECK(!MPI_T_event_get_info(MATCHED, name, &(int){sizeof name}, &verbosity, types, places, &count, &elements, &info, NULL, NULL, &bind));
    CHECK(!strcmp(name, NAMES[MATCHED]) && bind == MPI_T_BIND_NO_OBJECT && !MPI_Info_free(&info));
    CHECK(types[2] == MPI_INT && types[4] == MPI_COUNT && places[4] == offsetof(Elements, bytes));
    CHECK(!MPI_T_enum_get_item(elements, 2, &value, name, &(int){sizeof name}) && !strcmp(name, "tag"));
    CHECK(!MPI_T_source_get_info(0, NULL, NULL, NULL, NULL, &order, &rate, NULL, NULL));
    CHECK(order == MPI_T_SOURCE_ORDERED && rate == 1000000000);
    CHECK(!MPI_T_event_handle_get_info(tallies->handle, &info) && !MPI_T_event_handle_set_info(tallies->handle, info));
    CHECK(!MPI_T_event_callback_set_info(tallies->handle, required, info) && !MPI_Info_free(&info));
    CHECK(!MPI_T_event_callback_get_info(tallies->handle, required, &info) && !MPI_Info_free(&info));
    CHECK_EQ(MPI_T_event_register_callback(tallies->handle, 77, MPI_INFO_NULL, NULL, never), MPI_T_ERR_INVALID);
}

static void check_last(int kind, MPI_Comm comm, int peer, int tag, int bytes) {
    Elements last = tallies[kind].last;
    CHECK(MPI_Comm_fromint(last.comm) == comm);
    CHECK_EQ(last.peer, peer);
    CHECK_EQ(last.tag, tag);
    CHECK_EQ(last.bytes, bytes);
}

static void steps(MPI_Comm comm, int rank, int len) {
    static char bytes[1 << 20];
    MPI_Request request;
    if (rank == 0) {
        MPI_Send(bytes, len, MPI_BYTE, 1, 7, comm);
        check_last(SENT, comm, 1, 7, len);
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 8, comm, MPI_STATUS_IGNORE);
        MPI_Send(bytes, len, MPI_BYTE, 1, 9, comm);
        return;
    }
    MPI_Probe(0, 7, comm, MPI_STATUS_IGNORE);
    check_last(UNEXPECTED, comm, 0, 7, len);
    MPI_Recv(bytes, sizeof bytes, MPI_BYTE, 0, 7, comm, MPI_STATUS_IGNORE);
    check_last(MATCHED, comm, 0, 7, len);
    MPI_Irecv(bytes, sizeof bytes, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);
    check_last(POSTED, comm, MPI_ANY_SOURCE, MPI_ANY_TAG, sizeof bytes);
    MPI_Send(NULL, 0, MPI_BYTE, 0, 8, comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_last(MATCHED, comm, 0, 9, len);
    MPI_Send(NULL, 0, MPI_BYTE, 1, 0, comm), MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, comm, MPI_STATUS_IGNORE);
}

static void to_self(int count) {
    while (count--) MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF), MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

/* What a callback does is part of the call that runs it. */
static int flood(MPI_Comm comm, int key, void *value, void *state) { return to_self(40000), 0; }

static void more_than_a_call_has_room_for(void) {
    int key, before = tallies[SENT].count;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, flood, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL), MPI_Comm_delete_attr(MPI_COMM_SELF, key), MPI_Comm_free_keyval(&key);
    CHECK(tallies[SENT].dropped > 0);
    CHECK_EQ(tallies[SENT].count - before + tallies[SENT].dropped, 40000);
}

int main(int argc, char **argv) {
    int rank, provided, has_threads = argc > 1;
    MPI_Comm comm;
    required = has_threads ? MPI_T_CB_REQUIRE_THREAD_SAFE : MPI_T_CB_REQUIRE_NONE;
    MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided);
    for (int kind = 0; kind < KINDS; kind++) {
        enrol(kind, &tallies[kind], has_threads ? required : MPI_T_CB_REQUIRE_MPI_RESTRICTED);
        MPI_T_event_register_callback(tallies[kind].handle, MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE, MPI_INFO_NULL, NULL, never);
        if (has_threads) MPI_T_event_register_callback(tallies[kind].handle, MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL, NULL, never);
    }
    MPI_Init_thread(NULL, NULL, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    descriptions();
    for (int len = 1; len <= 1 << 20; len *= 32) {
        /* Rank 0's message must not come before rank 1 has the handle, or has checked the last. */
        MPI_Barrier(comm), steps(comm, rank, len);
    }
    CHECK_EQ(tallies[SENT].count, 10);
    CHECK_EQ(tallies[MATCHED].count, rank ? 15 : 5);
    CHECK_EQ(MPI_T_event_get_source(stale, &provided), MPI_T_ERR_INVALID_HANDLE);
    more_than_a_call_has_room_for();

    for (int kind = 0; kind < KINDS; kind++) {
        CHECK(!MPI_T_event_handle_free(tallies[kind].handle, &tallies[kind], on_freed) && tallies[kind].freed == 1);
        CHECK_EQ(MPI_T_event_handle_free(tallies[kind].handle, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
    }
    to_self(3);

    /* This one comes when messages are on their shortest path, and is not safe among threads. */
    Tally late = {0};
    enrol(SENT, &late, MPI_T_CB_REQUIRE_NONE);
    to_self(3);
    MPI_T_event_handle_free(late.handle, NULL, NULL);
    CHECK(late.count == (has_threads ? 0 : 3) && late.dropped == 3 - late.count);
    MPI_Comm_free(&comm), MPI_Finalize();
    return MPI_T_finalize();
}
