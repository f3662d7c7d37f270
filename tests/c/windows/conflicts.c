/* Check mode on accesses to windows. With "right" each pattern is ordered as the standard asks, and with "wrong" not. */
// test: args=right ranks=3 flags=--check reject="check:" cflags=-g
// test: args=right ranks=3 flags=--check reject="check:" cflags=-g networks=tcp
// test: args=wrong ranks=3 flags=--check status=1 cflags=-g reject=benign expect="byte 0:" expect="byte 4:" expect="byte 8:" expect="byte 12:" expect="byte 16:" expect="byte 20: they differ in type" expect="byte 24:" expect="byte 28:" expect="byte 32:" expect="a store by rank 1" expect="the buffer of rank 1's MPI_Send at conflicts.c" expect="MPI_Get from rank 1 at conflicts.c" expect="was changed before MPI_Win_unlock"
// test: args=assertions ranks=3 flags=--check status=1 cflags=-g expect="NOPRECEDE, but it completes" expect="NOPUT, but rank 0 then writes" expect="NOSTORE, but this rank has changed" expect="NOSUCCEED, but rank 0 does not give it" expect="NOCHECK, but only one of" expect="MPI_Win_lock is given MPI_MODE_NOPUT"
// test: args=gone flags=--check status=1 cflags=-g expect="MPI_Win_fence exposes a window whose memory has been freed" expect="rank 0 accesses this rank's window, whose memory has been freed" expect="a function that has returned" expect="MPI_Win_create is given 400 bytes"
// test: args=early flags=--check expect="[window-outlives]" cflags=-g
// test: args=same flags=--check expect="[window-benign-conflict]" cflags=-g
// test: args=epochs cflags=-g
#include "check.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
enum { TARGET = 1, FLAG = 15 };

static int rank, is_right, cells[16], one = 1, got;
static MPI_Win win;

static void put(int cell) { MPI_Put(&one, 1, MPI_INT, TARGET, cell, 1, MPI_INT, win); }
static void get(int cell) { MPI_Get(&got, 1, MPI_INT, TARGET, cell, 1, MPI_INT, win); }
static void tell(int to) { MPI_Send(NULL, 0, MPI_INT, to, 0, WORLD); }
static void hear(int from) { MPI_Recv(NULL, 0, MPI_INT, from, 0, WORLD, IGNORE); }
static void lock(int type) { MPI_Win_lock(type, TARGET, 0, win); }
static void unlock(void) { MPI_Win_unlock(TARGET, win); }
static void fence(int assertions) { MPI_Win_fence(assertions, win); }

static MPI_Group group_of(int count, int first, int second) {
    MPI_Group world, group;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, count, (int[]){first, second}, &group);
    MPI_Group_free(&world);
    return group;
}

static void expose(MPI_Group origins, int assertions) {
    MPI_Win_post(origins, assertions, win);
    MPI_Win_wait(win);
    MPI_Group_free(&origins);
}

static void put_when_exposed(int cell) {
    MPI_Group target = group_of(1, TARGET, 0);
    MPI_Win_start(target, 0, win);
    put(cell);
    MPI_Win_complete(win);
    MPI_Group_free(&target);
}

static void active(void) {
    fence(0);
    if (rank == 0) put(0);
    if (is_right) fence(0); else MPI_Barrier(WORLD);
    if (rank == 2) get(0);
    fence(0);

    /* The put lands last, and hides the store. */
    if (rank == TARGET) cells[1] = 5;
    if (is_right) fence(0);
    if (rank == 0) put(1);
    fence(0);

    if (rank == 0) put(2);
    if (is_right) fence(0);
    if (rank == TARGET) MPI_Send(cells + 2, 1, MPI_INT, 2, 0, WORLD);
    if (rank == 2) MPI_Recv(&got, 1, MPI_INT, TARGET, 0, WORLD, IGNORE);
    fence(MPI_MODE_NOSUCCEED);

    if (rank != TARGET) put_when_exposed(3);
    else if (is_right) expose(group_of(1, 0, 0), 0), expose(group_of(1, 2, 0), 0);
    else expose(group_of(2, 0, 2), 0);
    MPI_Barrier(WORLD);
}

static void passive(void) {
    if (rank != TARGET) lock(is_right ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED), put(4), unlock();
    MPI_Barrier(WORLD);

    MPI_Datatype type = rank == 0 || is_right ? MPI_INT : MPI_FLOAT;
    union { int integer; float real; } zero = {0};
    if (rank != TARGET) lock(MPI_LOCK_SHARED), MPI_Accumulate(&zero, 1, type, TARGET, 5, 1, type, MPI_SUM, win), unlock();
    MPI_Barrier(WORLD);

    if (rank == 0) {
        lock(MPI_LOCK_SHARED), put(6);
        if (is_right) MPI_Win_flush(TARGET, win); else MPI_Win_flush_local(TARGET, win);
        tell(2), unlock();
    }
    if (rank == 2) hear(0), lock(MPI_LOCK_SHARED), put(6), unlock();
    MPI_Barrier(WORLD);

    if (rank == 0) {
        lock(MPI_LOCK_EXCLUSIVE), put(7);
        if (is_right) MPI_Win_flush(TARGET, win);
        get(7);
        if (!is_right) got = -1;
        unlock();
        CHECK(!is_right || got == 1);
    }
    MPI_Barrier(WORLD);

    if (rank == 0) lock(MPI_LOCK_EXCLUSIVE), get(8), unlock();
    if (rank == TARGET) {
        if (is_right) lock(MPI_LOCK_EXCLUSIVE);
        cells[8] = 9;
        if (is_right) unlock();
    }
    MPI_Barrier(WORLD);
}

/* Orders that no single message or lock gives. */
static void indirect(void) {
    MPI_Win_lock_all(0, win);
    if (rank == 0) {
        put(9), MPI_Win_flush(TARGET, win);
        MPI_Accumulate(&one, 1, MPI_INT, TARGET, FLAG, 1, MPI_INT, MPI_REPLACE, win), MPI_Win_flush(TARGET, win);
    } else if (rank == TARGET) {
        while (!((volatile int *)cells)[FLAG]) MPI_Win_sync(win);
        MPI_Win_sync(win);
        cells[9]++;
        MPI_Win_sync(win);
        tell(2);
    } else {
        hear(TARGET), get(9), MPI_Win_flush(TARGET, win);
        CHECK_EQ(got, 2);
    }
    MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);

    /* Rank 2 waits for a lock that it knows rank 0 to hold. */
    if (rank == 0) lock(MPI_LOCK_SHARED), get(11), MPI_Win_flush(TARGET, win);
    MPI_Barrier(WORLD);
    if (rank == 0) put(10), unlock();
    if (rank == 2) lock(MPI_LOCK_EXCLUSIVE), unlock(), lock(MPI_LOCK_SHARED), put(10), unlock();
}

/* Memory that goes a little early is only remarked on. */
static void freed_early(void) {
    MPI_Win other;
    int *block = calloc(1, 88);
    MPI_Win_create(block, 88, 1, MPI_INFO_NULL, WORLD, &other);
    MPI_Win_lock_all(0, other), MPI_Get(&got, 1, MPI_INT, rank, 0, 1, MPI_INT, other), MPI_Win_unlock_all(other);
    free(block);
    MPI_Win_free(&other);
}

static void assertions(void) {
    fence(MPI_MODE_NOPUT);
    if (rank == 0) put(0);
    if (rank == 2) cells[0]++;
    fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOSTORE | (rank ? MPI_MODE_NOSUCCEED : 0));
    if (rank == 0) put_when_exposed(0);
    if (rank == TARGET) expose(group_of(1, 0, 0), MPI_MODE_NOCHECK);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOPUT, win), MPI_Win_unlock(0, win);
}

static __attribute__((noinline)) void create_on_stack(MPI_Win *made) {
    int local[4] = {0};
    MPI_Win_create(local, sizeof local, 1, MPI_INFO_NULL, WORLD, made);
}

static void gone(void) {
    MPI_Win other;
    int *volatile block = malloc(40);
    MPI_Win_create(block, 400, 1, MPI_INFO_NULL, WORLD, &other), MPI_Win_free(&other);
    MPI_Win_create(block, 40, 1, MPI_INFO_NULL, WORLD, &other);
    free(block);
    MPI_Win_fence(0, other), MPI_Win_free(&other);

    block = malloc(72);
    MPI_Win_create(block, 72, 1, MPI_INFO_NULL, WORLD, &other);
    free(block);
    MPI_Barrier(WORLD);
    if (rank == 0) MPI_Win_lock_all(0, other), MPI_Get(&got, 1, MPI_INT, TARGET, 0, 1, MPI_INT, other), MPI_Win_unlock_all(other);
    MPI_Win_free(&other);

    create_on_stack(&other);
    MPI_Win_free(&other);
}

/* In every mode. */
static void epochs(void) {
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    fence(0);
    CHECK_ERROR(MPI_Put(&rank, 1, MPI_INT, TARGET, 1 << 30, 1, MPI_INT, win), MPI_ERR_RMA_RANGE, "");
    CHECK_EQ(MPI_Win_lock_all(0, win), MPI_SUCCESS);
    MPI_Win_unlock_all(win);
    fence(0);
    put(rank);
    CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, win), MPI_ERR_RMA_SYNC, "are pending");
    CHECK_ERROR(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC, "are pending");
    CHECK_ERROR(MPI_Win_start(MPI_GROUP_EMPTY, 0, win), MPI_ERR_RMA_SYNC, "are pending");
    CHECK_ERROR(MPI_Win_free(&win), MPI_ERR_RMA_SYNC, "are pending");
    fence(0);
    CHECK(rank != TARGET || cells[0] + cells[1] == 2);
    lock(MPI_LOCK_SHARED);
    CHECK_ERROR(MPI_Win_free(&win), MPI_ERR_RMA_SYNC, "lock is still held");
    unlock();
    fence(0);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Win_create(cells, sizeof cells, sizeof *cells, MPI_INFO_NULL, WORLD, &win);
#define IS(name) !strcmp(argv[1], name)
    is_right = IS("right");
    if (IS("wrong")) one = rank + 1;
    if (IS("same")) fence(0), put(0), fence(0);
    if (is_right || IS("wrong")) active(), passive();
    if (is_right) indirect();
    if (IS("assertions")) assertions();
    if (IS("early")) freed_early();
    if (IS("gone")) gone();
    if (IS("epochs")) epochs();
    CHECK_EQ(MPI_Win_free(&win), MPI_SUCCESS);
    return MPI_Finalize();
}
