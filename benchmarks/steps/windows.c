/* Steps of 50 one-sided operations each, on scattered places of the right neighbour's own memory. */
#include "steps.h"

#define WORD MPI_UINT64_T
enum { OPERATIONS = 50, SLOTS = 127 };
static Word *own, *exposed;
static MPI_Group origin, target;
static MPI_Win window;

static void close_window(void) { MPI_Win_free(&window), MPI_Group_free(&origin), MPI_Group_free(&target); }

void open_window(void) {
    MPI_Group world;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, &left, &origin), MPI_Group_incl(world, 1, &right, &target), MPI_Group_free(&world);
    own = allocate((long)OPERATIONS * words), exposed = allocate(2L * SLOTS * words);
    MPI_Win_create(exposed, 2L * SLOTS * words * sizeof(Word), sizeof(Word), MPI_INFO_NULL, WORLD, &window);
    at_end(close_window);
}

/* Steps take the window's halves in turn, so a rank may use one while its neighbour is a step ahead. */
static long place(long step, int operation) { return (step % 2 * SLOTS + (step + operation * 37) % SLOTS) * words; }

static void put_all(long step) {
    produce(own, OPERATIONS * words, stamp(step, rank, 0));
    for (int k = 0; k < OPERATIONS; k++) MPI_Put(own + k * words, words, WORD, right, place(step, k), words, WORD, window);
}

static void check_all(long step) {
    for (int k = 0; k < OPERATIONS; k++) consume(exposed + place(step, k), words, stamp(step, left, 0) + k * words);
}

/* Under locks, a barrier tells a rank that its neighbour is done. */
static void meet(void) { MPI_Win_sync(window), MPI_Barrier(WORLD), MPI_Win_sync(window); }

void puts_fenced(long first, long end) {
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    for (long step = first; step < end; step++) put_all(step), MPI_Win_fence(0, window), check_all(step);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
}

void puts_exposed(long first, long end) {
    for (long step = first; step < end; step++) {
        MPI_Win_post(origin, 0, window), MPI_Win_start(target, 0, window);
        put_all(step);
        MPI_Win_complete(window), MPI_Win_wait(window);
        check_all(step);
    }
}

void puts_locked(long first, long end) {
    MPI_Win_lock_all(0, window);
    for (long step = first; step < end; step++) put_all(step), MPI_Win_flush(right, window), meet(), check_all(step);
    MPI_Win_unlock_all(window);
}

void gets_locked(long first, long end) {
    MPI_Win_lock_all(0, window);
    for (long step = first; step < end; step++) {
        for (int k = 0; k < OPERATIONS; k++) produce(exposed + place(step, k), words, stamp(step, rank, 0) + k * words);
        meet();
        for (int k = 0; k < OPERATIONS; k++) MPI_Get(own + k * words, words, WORD, right, place(step, k), words, WORD, window);
        MPI_Win_flush(right, window);
        consume(own, OPERATIONS * words, stamp(step, right, 0));
    }
    MPI_Win_unlock_all(window);
}

/* The target clears each sum once it has read it. */
void sums_locked(long first, long end) {
    MPI_Win_lock_all(0, window);
    for (long k = 0; k < 2L * SLOTS * words; k++) exposed[k] = 0;
    meet();
    for (long step = first; step < end; step++) {
        produce(own, OPERATIONS * words, stamp(step, rank, 0));
        for (int k = 0; k < OPERATIONS; k++)
            MPI_Accumulate(own + k * words, words, WORD, right, place(step, k), words, WORD, MPI_SUM, window);
        MPI_Win_flush(right, window), meet(), check_all(step);
        for (int k = 0; k < OPERATIONS; k++)
            for (Word *sum = exposed + place(step, k), *last = sum + words; sum < last; sum++) *sum = 0;
    }
    MPI_Win_unlock_all(window);
}
