/* What the steps share. A step writes all that it sends, and checks all that it receives. */
#include <mpi.h>
#include <stdint.h>

#define WORLD MPI_COMM_WORLD
typedef uint64_t Word;

extern int rank, ranks, left, right;
/* The words in one message, row or operation. */
extern int words;

/* Does the steps numbered from `first` up to `end`. */
typedef void Steps(long first, long end);
/* Makes what the steps need, before they are timed. */
typedef void Setup(void);

/* Memory that has been touched, and is freed when the case ends. */
Word *allocate(long count);
/* Names a function to call when the case ends. */
void at_end(void (*teardown)(void));
_Noreturn void wrong(const char *what);

/* No two words are alike, so data that is stale or out of place is found. */
static inline Word stamp(long step, int source, int part) { return (Word)step << 40 ^ (Word)source << 32 ^ (Word)part << 24; }

static inline void produce(Word *data, long count, Word first) {
    for (long k = 0; k < count; k++) data[k] = first + k;
}

static inline void consume(const Word *data, long count, Word first) {
    Word flaws = 0;
    for (long k = 0; k < count; k++) flaws |= data[k] - (first + k);
    if (flaws) wrong("the data");
}

Setup open_messages, open_face, open_persistent, open_threads, open_collectives, open_window, open_rows;
Steps task, halo, face, objects, persistent, idle_probe, server, stream, threads;
Steps allreduce, reduce, broadcast, alltoallv;
Steps puts_fenced, puts_exposed, puts_locked, gets_locked, sums_locked;
Steps checkpoint, checkpoint_alone;
