/* An access outside a dynamic window's attached memory is an error, and touches nothing. */
// test: ranks=1,2 abi=both
// test: ranks=2 env=CAMPION_SINGLE_COPY=0
// test: ranks=2 networks=tcp,strict
#include "check.h"

enum { CELLS = 4096, MANY = 100000, FILL = -1, WAYS = 7 };
static int rank, target, memory[2 * MANY], values[CELLS], found[CELLS];
static MPI_Aint base;
static MPI_Win win;

static MPI_Aint at(int cell) { return base + cell * sizeof(int); }

/* Gives the first error of an operation and its completion. One that fetches must fail by the time its buffer is free. */
static int operate(int way, MPI_Aint place, int count, MPI_Datatype type) {
    int code = 0, later = 0, ints;
    MPI_Request request;
    MPI_Type_size(type, &ints), ints = ints / sizeof(int) * count;
    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, win);
    switch (way) {
    case 0: code = MPI_Put(values, ints, MPI_INT, target, place, count, type, win); break;
    case 1: code = MPI_Accumulate(values, ints, MPI_INT, target, place, count, type, MPI_REPLACE, win); break;
    case 2: code = MPI_Get(found, ints, MPI_INT, target, place, count, type, win); break;
    case 3: code = MPI_Get_accumulate(values, ints, MPI_INT, found, ints, MPI_INT, target, place, count, type, MPI_SUM, win); break;
    case 4: code = MPI_Rget(found, ints, MPI_INT, target, place, count, type, win, &request); break;
    case 5: code = MPI_Fetch_and_op(values, found, MPI_INT, target, place, MPI_SUM, win); break;
    case 6: code = MPI_Compare_and_swap(values, &(int){FILL}, found, MPI_INT, target, place, win); break;
    }
    if (!code && way >= 2) code = way == 4 ? MPI_Wait(&request, MPI_STATUS_IGNORE) : MPI_Win_flush_local(target, win);
    later = MPI_Win_unlock(target, win);
    return code || way >= 2 ? code : later;
}

static void refused(MPI_Aint place, int count, MPI_Datatype type) {
    for (int way = 0; rank == 0 && way < (count == 1 && type == MPI_INT ? WAYS : 5); way++)
        CHECK_ERROR(operate(way, place, count, type), MPI_ERR_RMA_RANGE, "has attached");
    MPI_Barrier(MPI_COMM_WORLD);
    for (int k = 0; k < CELLS; k++) CHECK(memory[k] == FILL && found[k] == 0);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void allowed(int cell, int count, MPI_Datatype type, int last) {
    if (rank == 0) CHECK_EQ(operate(0, at(cell), count, type), 0);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == target) CHECK(memory[cell] == 7 && memory[last] == 7);
    memset(memory, FILL, CELLS * sizeof(int));
    MPI_Barrier(MPI_COMM_WORLD);
}

static void attach(int cell, int count) { CHECK_EQ(MPI_Win_attach(win, memory + cell, count * sizeof(int)), 0); }

static MPI_Datatype pair(int stride) {
    MPI_Datatype type;
    MPI_Type_vector(2, 1, stride, MPI_INT, &type), MPI_Type_commit(&type);
    return type;
}

static void edges(void) {
    refused(at(10), 1, MPI_INT);
    attach(10, 10), attach(20, 10), attach(40, 2000), attach(35, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    allowed(10, 20, MPI_INT, 29), allowed(40, 2000, MPI_INT, 2039), allowed(29, 1, pair(11), 40), allowed(40, 1, pair(-11), 29);
    refused(at(9), 2, MPI_INT), refused(at(29), 2, MPI_INT), refused(at(10), 31, MPI_INT), refused(at(41), 2000, MPI_INT);
    refused(at(29) + 1, 1, MPI_INT), refused(at(35), 1, MPI_INT), refused(0, 1, MPI_INT), refused(-2, 1, MPI_INT);
    refused(at(29), 1, pair(10)), refused(at(10), 1, pair(-1));
    allowed(20, 1, MPI_INT, 20);
    CHECK_EQ(MPI_Win_detach(win, memory + 20), 0);
    MPI_Barrier(MPI_COMM_WORLD);
    refused(at(20), 1, MPI_INT);
    CHECK(!MPI_Win_detach(win, memory + 10) && !MPI_Win_detach(win, memory + 35) && !MPI_Win_detach(win, memory + 40));
    CHECK_ERROR(MPI_Win_detach(win, memory + 35), MPI_ERR_RMA_ATTACH, "nothing is attached");
}

/* Region k is cell 2k. They come and go in a scattered order. */
static void many(void) {
    for (long k = 0; k < MANY; k++) attach(k * 7919 % MANY * 2, 1);
    for (int divisor = 1; divisor <= 3; divisor += 2) {
        MPI_Barrier(MPI_COMM_WORLD);
        for (int cell = 0; rank == 0 && cell < 2 * MANY; cell += 997)
            CHECK_EQ(operate(2, at(cell), 1, MPI_INT) == 0, cell % (2 * divisor) == 0);
        MPI_Barrier(MPI_COMM_WORLD);
        for (int k = 0; k < MANY; k++)
            if ((k % 3 == 0) == (divisor == 3)) CHECK_EQ(MPI_Win_detach(win, memory + 2 * k), 0);
    }
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &target), target--;
    memset(memory, FILL, sizeof memory);
    for (int k = 0; k < CELLS; k++) values[k] = 7;
    MPI_Get_address(memory, &base), MPI_Bcast(&base, 1, MPI_AINT, target, MPI_COMM_WORLD);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    edges();
    many();
    CHECK_EQ(MPI_Win_free(&win), 0);
    return MPI_Finalize();
}
