/* Every operation in every kind of window and epoch, through shared memory, single copy and requests. */
// test: ranks=1,3 abi=both
// test: ranks=3 env=CAMPION_SINGLE_COPY=0
// test: ranks=3 env=CAMPION_TRANSPORT=tcp env=CAMPION_TCP_INTERFACES=lo
// test: ranks=3 networks=strict
// test: ranks=3 networks=ofi env=CAMPION_OFI_ATOMICS=on
#include "check.h"

#define WORLD MPI_COMM_WORLD
enum { CREATE, ALLOCATE, SHARED, DYNAMIC, FENCE = 0, ACTIVE, LOCK, LOCK_ALL, LARGE = 40000, COUNTER = 2 * LARGE, INTS };

static int rank, ranks, right, left, *memory;
static MPI_Aint starts[8];
static MPI_Win win;
static MPI_Group everyone;

static MPI_Aint at(int target, int index) { return starts[target] + index * sizeof(int); }

static void begin(int mode) {
    MPI_Barrier(WORLD);
    if (mode == FENCE) MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    if (mode == ACTIVE) MPI_Win_post(everyone, 0, win), MPI_Win_start(everyone, 0, win);
    if (mode == LOCK) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, win);
    if (mode == LOCK_ALL) MPI_Win_lock_all(0, win);
}

static void end(int mode, int polls) {
    if (mode == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (mode == ACTIVE) MPI_Win_complete(win);
    for (int done = mode != ACTIVE || !polls; !done;) MPI_Win_test(win, &done);
    if (mode == ACTIVE && !polls) MPI_Win_wait(win);
    if (mode == LOCK) MPI_Win_unlock(right, win);
    if (mode == LOCK_ALL) MPI_Win_flush_local_all(win), MPI_Win_flush_all(win), MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
    MPI_Win_sync(win);
}

/* The target is every other int, or one run. */
static void transfers(int mode, int count, int step) {
    static int out[LARGE], in[LARGE], old[LARGE];
    MPI_Datatype layout;
    MPI_Request requests[2];
    MPI_Type_vector(count, 1, step, MPI_INT, &layout);
    MPI_Type_commit(&layout);
    memset(memory, 0, count * step * sizeof(int));
    for (int k = 0; k < count; k++) out[k] = rank + k;
    begin(mode);
    if (mode < LOCK) MPI_Put(out, count, MPI_INT, right, at(right, 0), 1, layout, win);
    else MPI_Rput(out, count, MPI_INT, right, at(right, 0), 1, layout, win, requests), MPI_Wait(requests, MPI_STATUS_IGNORE);
    end(mode, 0);
    for (int k = 0; k < count * step; k++) CHECK_EQ(memory[k], k % step ? 0 : left + k / step);
    begin(mode);
    if (mode < LOCK) {
        MPI_Accumulate(out, count, MPI_INT, right, at(right, 0), 1, layout, MPI_SUM, win);
        MPI_Get_accumulate(out, count, MPI_INT, old, count, MPI_INT, right, at(right, 0), 1, layout, MPI_SUM, win);
    } else {
        MPI_Raccumulate(out, count, MPI_INT, right, at(right, 0), 1, layout, MPI_SUM, win, &requests[0]);
        MPI_Rget_accumulate(out, count, MPI_INT, old, count, MPI_INT, right, at(right, 0), 1, layout, MPI_SUM, win, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_EQ(old[count - 1], 2 * out[count - 1]);
    }
    end(mode, 1);
    begin(mode);
    if (mode < LOCK) MPI_Get(in, count, MPI_INT, right, at(right, 0), 1, layout, win);
    else MPI_Rget(in, count, MPI_INT, right, at(right, 0), 1, layout, win, requests), MPI_Request_free(requests);
    end(mode, 0);
    for (int k = 0; k < count; k++) CHECK(old[k] == 2 * out[k] && in[k] == 3 * out[k]);
    MPI_Type_free(&layout);
}

/* Three ways to count, none of which may lose a step. */
static void counting(void) {
    int one = 1, old, seen, next;
    memory[COUNTER] = 0;
    MPI_Barrier(WORLD);
    for (int round = 0; round < 10; round++) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Fetch_and_op(&one, &seen, MPI_INT, 0, at(0, COUNTER), MPI_SUM, win);
        MPI_Win_flush_local(0, win);
        do {
            old = seen, next = old + 1;
            MPI_Compare_and_swap(&next, &old, &seen, MPI_INT, 0, at(0, COUNTER), win);
            MPI_Win_flush(0, win);
        } while (seen != old);
        MPI_Win_unlock(0, win);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(&old, 1, MPI_INT, 0, at(0, COUNTER), 1, MPI_INT, win);
        MPI_Win_flush(0, win);
        old++;
        MPI_Put(&old, 1, MPI_INT, 0, at(0, COUNTER), 1, MPI_INT, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Barrier(WORLD);
    CHECK_EQ(memory[COUNTER], rank == 0 ? 30 * ranks : 0);
}

static void misuse(int flavour) {
    int value = 0;
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC, "no epoch is open to rank 0");
    CHECK_ERROR(MPI_Win_unlock(0, win), MPI_ERR_RMA_SYNC, "not locked");
    CHECK_ERROR(MPI_Win_lock(77, 0, 0, win), MPI_ERR_LOCKTYPE, "lock_type is 77");
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    CHECK_ERROR(MPI_Get(&value, 1, MPI_INT, 9, 0, 1, MPI_INT, win), MPI_ERR_RANK, "rank is 9");
    if (flavour != DYNAMIC) CHECK_ERROR(MPI_Get(&value, 1, MPI_INT, 0, at(0, INTS), 1, MPI_INT, win), MPI_ERR_RMA_RANGE, "target_disp is");
    else CHECK_ERROR(MPI_Win_attach(win, memory + 1, 4), MPI_ERR_RMA_ATTACH, "overlaps");
    CHECK_EQ(MPI_Accumulate(&value, 0, MPI_BYTE, 0, 0, 0, MPI_BYTE, MPI_SUM, win), MPI_SUCCESS);
    CHECK_ERROR(MPI_Win_free(&win), MPI_ERR_RMA_SYNC, "a lock is still held");
    MPI_Win_unlock_all(win);
}

static void properties(int flavour) {
    int flavours[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED, MPI_WIN_FLAVOR_DYNAMIC};
    int *integer, *theirs, found, unit, key;
    char text[MPI_MAX_OBJECT_NAME];
    MPI_Aint *size, bytes;
    MPI_Info info;
    MPI_Errhandler handler;
    MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &integer, &found);
    MPI_Win_get_attr(win, MPI_WIN_SIZE, &size, &found);
    CHECK(*integer == flavours[flavour] && *size == (flavour == DYNAMIC ? 0 : INTS * sizeof(int)));
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN, &key, NULL);
    MPI_Win_set_attr(win, key, &unit), MPI_Win_get_attr(win, key, &integer, &found);
    CHECK(found && integer == &unit);
    MPI_Win_delete_attr(win, key), MPI_Win_get_attr(win, key, &integer, &found), MPI_Win_free_keyval(&key);
    CHECK(!found);
    MPI_Win_set_name(win, "field"), MPI_Win_get_name(win, text, &found);
    CHECK(!strcmp(text, "field"));
    MPI_Info_create(&info), MPI_Info_set(info, "same_size", "true"), MPI_Win_set_info(win, info), MPI_Info_free(&info);
    MPI_Win_get_info(win, &info), MPI_Info_get_string(info, "same_size", &(int){sizeof text}, text, &found), MPI_Info_free(&info);
    CHECK(!strcmp(text, "true"));
    MPI_Win_get_errhandler(win, &handler);
    CHECK(handler == MPI_ERRORS_RETURN && !MPI_Win_call_errhandler(win, MPI_ERR_OTHER));
    if (flavour != DYNAMIC) MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &theirs), CHECK(rank == 0 || theirs != memory);
    if (flavour != SHARED) return;
    MPI_Win_shared_query(win, right, &bytes, &unit, &theirs);
    CHECK(theirs == memory + (right - rank) * INTS && bytes == *size);
}

int main(void) {
    static int own[INTS];
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &ranks);
    right = (rank + 1) % ranks, left = (rank + ranks - 1) % ranks;
    for (int flavour = CREATE; flavour <= DYNAMIC; flavour++) {
        MPI_Aint start = 0;
        memory = own;
        if (flavour == CREATE) MPI_Win_create(own, sizeof own, 1, MPI_INFO_NULL, WORLD, &win);
        if (flavour == ALLOCATE) MPI_Win_allocate(sizeof own, 1, MPI_INFO_NULL, WORLD, &memory, &win);
        if (flavour == SHARED) MPI_Win_allocate_shared(sizeof own, 1, MPI_INFO_NULL, WORLD, &memory, &win);
        if (flavour == DYNAMIC) MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win), MPI_Win_attach(win, own, sizeof own), MPI_Get_address(own, &start);
        MPI_Allgather(&start, 1, MPI_AINT, starts, 1, MPI_AINT, WORLD);
        MPI_Win_get_group(win, &everyone);
        for (int mode = FENCE; mode <= LOCK_ALL; mode++) transfers(mode, 3, 2), transfers(mode, mode % 2 ? LARGE : 1500, 1 + !(mode % 2));
        counting();
        misuse(flavour);
        properties(flavour);
        if (flavour == DYNAMIC) CHECK_EQ(MPI_Win_detach(win, own), MPI_SUCCESS);
        CHECK_EQ(MPI_Win_free(&win), MPI_SUCCESS);
        MPI_Group_free(&everyone);
    }
    MPI_Finalize();
}
