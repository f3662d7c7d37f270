/* Times steps of applications, with any MPI library. `scripts/benchmark.py` builds and runs it.
 *
 *     mpiexec -n 2 steps task-4k halo-1m
 *
 * A case is a kind of step and a size in bytes. Each prints its name and the microseconds of one step: the
 * slowest rank's time, in the median of several batches. A wrong result ends the job. */
#include "steps.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const struct kind {
    const char *name;
    Setup *setup;
    Steps *steps;
} KINDS[] = {
    {"task", open_messages, task},
    {"halo", open_messages, halo},
    {"face", open_face, face},
    {"objects", open_messages, objects},
    {"persistent", open_persistent, persistent},
    {"idle-probe", open_messages, idle_probe},
    {"server", open_messages, server},
    {"stream", open_messages, stream},
    {"threads", open_threads, threads},
    {"allreduce", open_collectives, allreduce},
    {"reduce", open_collectives, reduce},
    {"broadcast", open_collectives, broadcast},
    {"alltoallv", open_collectives, alltoallv},
    {"puts-fence", open_window, puts_fenced},
    {"puts-pscw", open_window, puts_exposed},
    {"puts-lock", open_window, puts_locked},
    {"gets-lock", open_window, gets_locked},
    {"sums-lock", open_window, sums_locked},
    {"checkpoint", open_rows, checkpoint},
    {"checkpoint-alone", open_rows, checkpoint_alone},
};

/* In seconds: the shortest batch, and how long a case may go on once it has the fewest batches. */
static const double BATCH = 0.004, CASE = 0.05;
enum { FEWEST_BATCHES = 3, MOST_BATCHES = 9 };

int rank, ranks, left, right, words;
static const char *current;
static void *allocations[8], (*ending)(void);
static int allocated;

void wrong(const char *what) {
    fprintf(stderr, "%s, rank %d: %s is wrong\n", current, rank, what);
    MPI_Abort(WORLD, 1);
    abort();
}

Word *allocate(long count) {
    Word *memory = allocations[allocated++] = malloc(count * sizeof(Word));
    if (!memory) wrong("the size");
    produce(memory, count, -1);
    return memory;
}

void at_end(void (*teardown)(void)) { ending = teardown; }

static double seconds_of(Steps *steps, long count) {
    static long next = 1;
    struct timespec start, end;
    MPI_Barrier(WORLD);
    clock_gettime(CLOCK_MONOTONIC, &start);
    steps(next, next + count);
    clock_gettime(CLOCK_MONOTONIC, &end);
    next += count;
    double own = end.tv_sec - start.tv_sec + 1e-9 * (end.tv_nsec - start.tv_nsec), slowest;
    MPI_Allreduce(&own, &slowest, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return slowest;
}

static double median_step(Steps *steps) {
    /* The first step makes connections and touches memory. */
    double sorted[MOST_BATCHES], seconds = seconds_of(steps, 1), total = 0;
    long count = 1;
    while ((seconds = seconds_of(steps, count)) < BATCH) count *= seconds < BATCH / 8 ? 4 : 2;
    for (int batches = 1;; batches++, seconds = seconds_of(steps, count)) {
        int place = batches - 1;
        for (; place > 0 && sorted[place - 1] > seconds; place--) sorted[place] = sorted[place - 1];
        sorted[place] = seconds, total += seconds;
        if (batches == MOST_BATCHES || (batches >= FEWEST_BATCHES && total > CASE)) return sorted[(batches - 1) / 2] / count;
    }
}

/* Also sets `words`. */
static const struct kind *parse(const char *name) {
    char *unit, *dash = strrchr(name, '-');
    if (!dash) wrong("the case's name");
    long bytes = strtol(dash + 1, &unit, 10);
    words = (bytes << (*unit == 'k' ? 10 : *unit == 'm' ? 20 : 0)) / sizeof(Word);
    for (const struct kind *kind = KINDS; kind < KINDS + sizeof KINDS / sizeof *KINDS; kind++)
        if (words > 0 && strlen(kind->name) == (size_t)(dash - name) && !strncmp(kind->name, name, dash - name)) return kind;
    wrong("the case's name");
}

int main(int argc, char **argv) {
    int wanted = MPI_THREAD_SINGLE, provided;
    for (int k = 1; k < argc; k++) wanted = strncmp(argv[k], "threads", 7) ? wanted : MPI_THREAD_MULTIPLE;
    MPI_Init_thread(&argc, &argv, wanted, &provided);
    MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &ranks);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks, current = argv[0];
    if (ranks % 2 || provided < wanted) wrong("the thread level, or an odd number of ranks,");
    for (int k = 1; k < argc; k++) {
        const struct kind *kind = parse(current = argv[k]);
        ending = NULL, kind->setup();
        double seconds = median_step(kind->steps);
        if (ending) ending();
        while (allocated) free(allocations[--allocated]);
        if (rank == 0) printf("%s %.5g\n", current, 1e6 * seconds), fflush(stdout);
    }
    return MPI_Finalize();
}
