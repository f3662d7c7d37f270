/* Many small operations on memory that is not mapped, which travel in batches, against a model of each window. */
// test: ranks=2,4
// test: ranks=3 env=CAMPION_HELPER_THREAD=0
// test: ranks=3 networks=tcp
#include "check.h"
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { FENCE, ACTIVE, LOCK_ALL, MODES, MOST_RANKS = 4, AREA = 6000, LONGEST = 700, MOST_STEPS = 6000 };
/* Each origin has an area of every window to itself, and all add to the last. */
enum { SHARED = MOST_RANKS * AREA, CELLS = SHARED + AREA };

static int rank, ranks;
static unsigned memory[CELLS], model[MOST_RANKS][CELLS], seed = 1;
static unsigned sent[MOST_STEPS * 8 + LONGEST], fetched[MOST_STEPS * 80], expected[MOST_STEPS * 80];
static MPI_Aint bases[MOST_RANKS];
static MPI_Group everyone;
static MPI_Datatype spread;
static MPI_Win win;

static int draw(int limit) { return (seed = seed * 1103515245 + 12345) / 65536 % limit; }
static MPI_Aint at(int target, int cell) { return bases[target] + cell * sizeof(unsigned); }

/* Every rank draws every origin's steps, and does its own. Accumulates are ordered, so they may overlap; puts and
 * gets each take the next cells of the area. Gives how many values this rank fetches. */
static int operate(int steps, int kinds, int may_fetch) {
    int found = 0;
    for (int origin = 0; origin < ranks; origin++) {
        int next[MOST_RANKS] = {0}, is_mine = origin == rank, got = 0;
        for (int step = 0; step < steps; step++) {
            int target = draw(ranks), kind = draw(kinds), count = draw(200) ? 1 + draw(8) : LONGEST, gap = !draw(9);
            int is_ordered = kind >= 2, fetches = may_fetch && (kind == 1 || kind == 4);
            int cell = is_ordered ? AREA / 2 + draw(AREA / 2 - 2 * LONGEST) : (next[target] += draw(2));
            if (!is_ordered && (next[target] += count << gap) > AREA / 2) continue;
            cell += kind == 2 ? SHARED : origin * AREA;
            unsigned *data = sent + draw(MOST_STEPS * 8), *result = fetched + got;
            for (int k = 0; k < count; k++) {
                unsigned *old = &model[target][cell + (k << gap)];
                if (fetches && is_mine) expected[got + k] = *old;
                if (kind != 1 || !fetches) *old = kind == 2 || kind == 4 ? *old + data[k] : data[k];
            }
            got += fetches * count;
#define TARGET target, at(target, cell), count, gap ? spread : MPI_UNSIGNED
            if (!is_mine) continue;
            if (kind == 1 && fetches) MPI_Get(result, count, MPI_UNSIGNED, TARGET, win);
            else if (kind <= 1) MPI_Put(data, count, MPI_UNSIGNED, TARGET, win);
            else if (fetches) MPI_Get_accumulate(data, count, MPI_UNSIGNED, result, count, MPI_UNSIGNED, TARGET, MPI_SUM, win);
            else MPI_Accumulate(data, count, MPI_UNSIGNED, TARGET, kind == 3 ? MPI_REPLACE : MPI_SUM, win);
        }
        if (is_mine) found = got;
    }
    return found;
}

/* Under fences nothing else holds a rank back, so it may reach a target that is still in the last fence. */
static void epochs(int mode) {
    if (mode == FENCE) MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    for (int round = 0; round < 24; round++) {
        if (mode == ACTIVE) MPI_Win_post(everyone, 0, win), MPI_Win_start(everyone, 0, win);
        if (mode == LOCK_ALL) MPI_Win_lock_all(0, win);
        int found = operate(round % 12 == 5 ? MOST_STEPS : 1 + draw(60), round % 3 ? 5 : 2, round % 4 == 2);
        if (mode == FENCE) MPI_Win_fence(0, win);
        if (mode == ACTIVE) MPI_Win_complete(win), MPI_Win_wait(win);
        if (mode == LOCK_ALL) MPI_Win_flush_local_all(win);
        CHECK(!memcmp(fetched, expected, found * sizeof(unsigned)));
        if (mode == LOCK_ALL) MPI_Win_unlock_all(win), MPI_Barrier(WORLD), MPI_Win_sync(win);
        if (mode == FENCE && round % 8 != 7) continue;
        CHECK(!memcmp(memory, model[rank], sizeof memory));
        if (mode != ACTIVE) MPI_Barrier(WORLD);
    }
    if (mode == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Barrier(WORLD);
}

/* Puts under a lock arrive with no flush, while their origin waits in MPI or stays out of it. */
static void unflushed(int stays_out) {
    unsigned mark = ++model[1][0];
    volatile unsigned *cells = memory;
    MPI_Win_lock_all(0, win);
    for (int k = 0; k < 3; k++) {
        model[1][2 * k] = mark;
        if (rank == 0) MPI_Put(&mark, 1, MPI_UNSIGNED, 1, at(1, 2 * k), 1, MPI_UNSIGNED, win);
    }
    while (rank == 1 && (cells[0] != mark || cells[2] != mark || cells[4] != mark)) MPI_Win_sync(win);
    if (rank == 1 && stays_out) fclose(fopen("seen", "w"));
    while (rank == 0 && stays_out && unlink("seen")) usleep(1000);
    MPI_Barrier(WORLD);
    MPI_Win_unlock_all(win);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &ranks), MPI_Comm_group(WORLD, &everyone);
    MPI_Type_create_resized(MPI_UNSIGNED, 0, 2 * sizeof(unsigned), &spread), MPI_Type_commit(&spread);
    for (size_t k = 0; k < sizeof sent / sizeof *sent; k++) sent[k] = k * 2654435761u;
    for (int is_dynamic = 0; is_dynamic < 2; is_dynamic++) {
        MPI_Aint base = 0;
        if (is_dynamic) {
            MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win), MPI_Get_address(memory, &base);
            for (int cell = 0; cell < CELLS; cell += AREA / 2) MPI_Win_attach(win, memory + cell, AREA / 2 * sizeof *memory);
        } else {
            MPI_Win_create(memory, sizeof memory, 1, MPI_INFO_NULL, WORLD, &win);
        }
        MPI_Allgather(&base, 1, MPI_AINT, bases, 1, MPI_AINT, WORLD);
        for (int mode = 0; mode < MODES; mode++) epochs(mode);
        unflushed(0);
        if (!getenv("CAMPION_HELPER_THREAD")) unflushed(1);
        MPI_Win_free(&win);
    }
    return MPI_Finalize();
}
