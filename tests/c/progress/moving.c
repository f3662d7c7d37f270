/* What a call has started goes on while a rank stays out of MPI. That rank waits for a file, so whatever needed it
 * would never end. On one host each case has a run of its own, since it must start the helper thread itself. */
// test: networks=tcp,ofi,strict args="first_isend spaced_isends whole_send whole_receive strided_send strided_receive many_sends many_receives collectives cancel windows"
// test: networks=none,tcp,ofi args=first_send
// test: args=spaced_isends
// test: args=whole_send
// test: args=whole_receive
// test: args=strided_send
// test: args=strided_receive
// test: args=many_sends
// test: args=many_receives
// test: args=middling_receives
// test: args=synchronous
// test: args=buffered_send
// test: args=persistent
// test: args=partitioned
// test: args=collectives ranks=2,3
// test: args=cancel
// test: args=windows
// test: args=windows env=CAMPION_SINGLE_COPY=0
// test: args="lane whole_send whole_receive strided_send strided_receive collectives cancel windows"
// test: networks=none,tcp,ofi env=CAMPION_HELPER_THREAD=0 args="first_send spaced_isends whole_send whole_receive strided_send strided_receive many_sends many_receives buffered_send persistent partitioned collectives cancel windows"
#include "absence.h"

enum { SIZE = 4 << 20, MANY = 3000, SMALL = 1000 };
static MPI_Comm comm;
static MPI_Request request = MPI_REQUEST_NULL;
static unsigned char *data;
static int has_helper;

/* With no helper thread, any call will do, even on another communicator. */
static void stay_away(void) {
    for (int found; unlink("done"); usleep(has_helper ? 500 : 10))
        if (!has_helper) MPI_Iprobe(0, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
}

/* Rank 1 is away while rank 0 gets through this. */
#define WHILE_AWAY(...) \
    do { \
        if (rank == 1) signal_file("away"), stay_away(); \
        if (rank == 0) { await_file("away"); __VA_ARGS__; signal_file("done"); } \
    } while (0)

static void finish(void) { MPI_Wait(&request, MPI_STATUS_IGNORE); }

static void first_send(void) {
    WHILE_AWAY(MPI_Send(data, SMALL, MPI_BYTE, 1, 0, comm));
    if (rank == 1) MPI_Recv(data, SMALL, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE), check_filled(data, SMALL, 0);
}

static void isends(int count, int pause) {
    static MPI_Request requests[MANY];
    for (int k = 0; k < count && rank == 1; k++) {
        MPI_Isend(data + k * SMALL, SMALL, MPI_BYTE, 0, 0, comm, requests + k);
        if (pause) usleep(pause);
    }
    WHILE_AWAY(for (int k = 0; k < count; k++) MPI_Recv(data + k * SMALL, SMALL, MPI_BYTE, 1, 0, comm, MPI_STATUS_IGNORE));
    if (rank == 1) MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    check_filled(data, count * SMALL, 1);
}

static void first_isend(void) { isends(1, 0); }
static void spaced_isends(void) { isends(5, 3000); }
static void many_sends(void) { isends(MANY, 0); }

static void irecvs(int count, int size) {
    static MPI_Request requests[MANY];
    for (int k = 0; k < count && rank == 1; k++) MPI_Irecv(data + k * size, size, MPI_BYTE, 0, 0, comm, requests + k);
    WHILE_AWAY(for (int k = 0; k < count; k++) MPI_Send(data + k * size, size, MPI_BYTE, 1, 0, comm));
    if (rank == 1) MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    check_filled(data, count * size, 0);
}

static void many_receives(void) { irecvs(MANY, SMALL); }
static void middling_receives(void) { irecvs(120, 16000); }

static void synchronous(void) {
    if (rank == 1) MPI_Irecv(data, SMALL, MPI_BYTE, 0, 0, comm, &request);
    WHILE_AWAY(MPI_Ssend(data, SMALL, MPI_BYTE, 1, 0, comm));
    finish(), check_filled(data, SMALL, 0);
}

/* The first `run` bytes of every 64. */
static void transfer(int sender, int run) {
    MPI_Datatype type;
    MPI_Type_vector(SIZE / 64, run, 64, MPI_BYTE, &type), MPI_Type_commit(&type);
    if (rank == 1 && sender == 1) MPI_Isend(data, 1, type, 0, 0, comm, &request);
    if (rank == 1 && sender == 0) MPI_Irecv(data, 1, type, MPI_ANY_SOURCE, 0, comm, &request);
    WHILE_AWAY(sender ? MPI_Recv(data, 1, type, 1, 0, comm, MPI_STATUS_IGNORE) : MPI_Send(data, 1, type, 1, 0, comm));
    finish(), MPI_Type_free(&type);
    for (int place = 0; place < SIZE; place++) CHECK_EQ(data[place], byte_at(place, place % 64 < run ? sender : rank));
}

static void whole_send(void) { transfer(1, 64); }
static void whole_receive(void) { transfer(0, 64); }
static void strided_send(void) { transfer(1, 48); }
static void strided_receive(void) { transfer(0, 48); }

static void buffered_send(void) {
    void *buffer;
    int size = SIZE + MPI_BSEND_OVERHEAD;
    MPI_Buffer_attach(malloc(size), size);
    if (rank == 1) MPI_Bsend(data, SIZE, MPI_BYTE, 0, 0, comm);
    WHILE_AWAY(MPI_Recv(data, SIZE, MPI_BYTE, 1, 0, comm, MPI_STATUS_IGNORE));
    MPI_Buffer_detach(&buffer, &size), free(buffer);
    check_filled(data, SIZE, 1);
}

static void persistent(void) {
    if (rank == 0) MPI_Send_init(data, SIZE, MPI_BYTE, 1, 0, comm, &request);
    else MPI_Recv_init(data, SIZE, MPI_BYTE, 0, 0, comm, &request);
    MPI_Start(&request);
    WHILE_AWAY(finish());
    finish(), MPI_Request_free(&request);
    check_filled(data, SIZE, 0);
}

static void partitioned(void) {
    if (rank == 0) MPI_Psend_init(data, 4, SIZE / 4, MPI_BYTE, 1, 0, comm, MPI_INFO_NULL, &request);
    else MPI_Precv_init(data, 4, SIZE / 4, MPI_BYTE, 0, 0, comm, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    WHILE_AWAY(MPI_Pready_range(0, 3, request), finish());
    finish(), MPI_Request_free(&request);
    check_filled(data, SIZE, 0);
}

/* Rank 0 starts its part only once rank 1 is away. */
static void start_collective(int which, int *sums) {
    if (which == 0) MPI_Ibarrier(comm, &request);
    if (which == 1) MPI_Iallreduce(MPI_IN_PLACE, sums, SIZE / 16, MPI_INT, MPI_SUM, comm, &request);
    if (which == 2) MPI_Ibcast(data, SIZE, MPI_BYTE, 0, comm, &request);
}

static void collectives(void) {
    static int sums[SIZE / 16];
    for (int k = 0; k < LENGTH(sums); k++) sums[k] = k + rank;
    for (int which = 0; which < 3; which++) {
        if (rank != 0) start_collective(which, sums);
        WHILE_AWAY(start_collective(which, sums), finish());
        finish();
    }
    for (int k = 0; k < LENGTH(sums); k++) CHECK_EQ(sums[k], ranks * k + ranks * (ranks - 1) / 2);
    check_filled(data, SIZE, 0);
}

/* The absent rank has seen the send's envelope, or has not. */
static void cancel(void) {
    for (int round = 0, found; round < 4; round++) {
        int is_seen = round / 2, size = round % 2 ? SIZE : 8;
        if (rank == 0 && is_seen) MPI_Issend(data, size, MPI_BYTE, 1, 7, comm, &request);
        if (rank == 1 && is_seen) MPI_Probe(0, 7, comm, MPI_STATUS_IGNORE);
        WHILE_AWAY(if (!is_seen) MPI_Issend(data, size, MPI_BYTE, 1, 7, comm, &request);
                   MPI_Cancel(&request), CHECK(was_cancelled(&request)));
        MPI_Iprobe(0, 7, comm, &found, MPI_STATUS_IGNORE);
        CHECK(!found);
        MPI_Barrier(comm);
    }
}

static void visit(MPI_Win window, MPI_Aint base) {
    static unsigned char copy[SIZE];
    long seven = 7, nine = 9, old;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    MPI_Put(data, SIZE, MPI_BYTE, 1, base + 8, SIZE, MPI_BYTE, window), MPI_Win_flush(1, window);
    MPI_Get(memset(copy, 0, SIZE), SIZE, MPI_BYTE, 1, base + 8, SIZE, MPI_BYTE, window);
    MPI_Accumulate(&seven, 1, MPI_LONG, 1, base, 1, MPI_LONG, MPI_REPLACE, window);
    MPI_Compare_and_swap(&nine, &seven, &old, MPI_LONG, 1, base, window), MPI_Win_unlock(1, window);
    CHECK(old == 7 && !memcmp(copy, data, SIZE));
    MPI_Win_lock_all(0, window);
    MPI_Fetch_and_op(&seven, &old, MPI_LONG, 1, base, MPI_SUM, window), MPI_Win_unlock_all(window);
    CHECK_EQ(old, 9);
}

static void windows(void) {
    for (int kind = 0; kind < 3; kind++) {
        long *own = calloc(SIZE + 8, 1), *memory = own;
        MPI_Aint base = 0;
        MPI_Win window;
        if (kind == 0) MPI_Win_create(memory, SIZE + 8, 1, MPI_INFO_NULL, comm, &window);
        if (kind == 1) MPI_Win_allocate(SIZE + 8, 1, MPI_INFO_NULL, comm, &memory, &window);
        if (kind == 2) MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window), MPI_Win_attach(window, memory, SIZE + 8), MPI_Get_address(memory, &base);
        MPI_Bcast(&base, 1, MPI_AINT, 1, comm);
        WHILE_AWAY(visit(window, base));
        if (rank == 1) CHECK(memory[0] == 16), check_filled((unsigned char *)(memory + 1), SIZE, 0);
        MPI_Win_free(&window), free(own);
    }
}

static void lane(void) { MPI_Comm_dup(WORLD, &comm); }

#define CASE(name) {#name, name}
static const struct { const char *name; void (*run)(void); } cases[] = {
    CASE(first_send), CASE(first_isend), CASE(spaced_isends), CASE(many_sends), CASE(many_receives), CASE(whole_send),
    CASE(whole_receive), CASE(strided_send), CASE(strided_receive), CASE(buffered_send), CASE(persistent),
    CASE(partitioned), CASE(collectives), CASE(cancel), CASE(windows), CASE(lane), CASE(middling_receives), CASE(synchronous),
};

int main(int argc, char **argv) {
    start(strcmp(argv[1], "lane") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE);
    comm = WORLD, has_helper = !getenv("CAMPION_HELPER_THREAD");
    while (*++argv) {
        int k = 0;
        while (strcmp(cases[k].name, *argv)) CHECK(++k < LENGTH(cases));
        printf("%s\n", *argv);
        data = filled(SIZE, rank), cases[k].run(), free(data);
        MPI_Barrier(WORLD);
    }
    CHECK(has_helper || !helper_thread());
    MPI_Finalize();
}
