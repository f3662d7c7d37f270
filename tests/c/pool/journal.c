/* A tree of tasks with a journal, for killing and running again. Each task notes in the file `ran` that it has begun.
 * usage: journal FOLDER [the task that kills the job | -BYTES that a file may have | twice] */
// test: ranks=3 args=folder expect="resumed=0 ran=63"
#include <fcntl.h>
#include <sys/resource.h>

#include "pool.h"

enum { SIZE = 40000, TASKS = 63, ROOTS = 4 };

int main(int argc, char **argv) {
    static uint64_t words[SIZE / 8];
    start();
    CHECK(argc > 1);
    long trouble = argc > 2 ? atol(argv[2]) : 0;
    if (trouble < 0) signal(SIGXFSZ, SIG_IGN), setrlimit(RLIMIT_FSIZE, &(struct rlimit){-trouble, -trouble});
    MPIX_Pool pool = create(hints("journal", argv[1], "results", "true", NULL));
    int notes = open("ran", O_WRONLY | O_CREAT | O_APPEND, 0600), ran = 0;
    MPI_Count id, size, from;
    const uint64_t *result;

    if (argc > 2 && !strcmp(argv[2], "twice")) push(pool, TASKS + 1, 0, SIZE), MPI_Barrier(MPI_COMM_WORLD);

    /* Tasks 4 to 7 are roots of trees, and 1 to 3 wait for their results. Odd results are long. */
    for (id = 1 + rank; id < 2 * ROOTS; id += ranks) {
        fill(words, id, SIZE);
        MPIX_Pool_submit(pool, id, 0, words, SIZE, id < ROOTS ? 2 : 0, (MPI_Count[]){2 * id, 2 * id + 1}, 0);
    }
    for (; (id = take(pool, SIZE)); ran++) {
        dprintf(notes, "%lld\n", (long long)id);
        if (id == trouble) raise(SIGKILL);
        if (id >= ROOTS) push_children(pool, id, TASKS, SIZE);
        for (int index = 0; id < ROOTS && index < 2; index++) {
            MPIX_Pool_get_input(pool, index, &from, &result, &size);
            CHECK(from == 2 * id + index && size == (index ? SIZE : 8));
            verify(result, from, size);
        }
        usleep(id % 4 * 2000);
        fill(words, id, SIZE);
        MPIX_Pool_finish(pool, words, id % 2 ? SIZE : 8);
    }

    CHECK(count_of(pool, MPIX_POOL_DONE) == TASKS && count_of(pool, MPIX_POOL_RESULTS) == TASKS);
    for (MPI_Count index = 0; index < TASKS; index++) {
        MPIX_Pool_get_task(pool, MPIX_POOL_RESULTS, index, &id, &result, &size);
        CHECK(id == index + 1 && size == (id % 2 ? SIZE : 8));
        verify(result, id, size);
    }
    MPI_Allreduce(MPI_IN_PLACE, &ran, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(count_of(pool, MPIX_POOL_RESUMED) + ran, TASKS);
    if (rank == 0) printf("each task counted once: resumed=%d ran=%d\n", TASKS - ran, ran);
    return MPI_Finalize();
}
