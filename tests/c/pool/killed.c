/* A timer kills one agent at a random moment. The seed chooses who and when, the number of copies,
 * and whether payloads spill. A first run measures how long the pool takes. usage: killed SEED */
// test: ranks=5 flags="--survive" args=1 expect="counted"
#include "pool.h"

enum { SIZE = 100000, TASKS = 40 };

static double death, noticed;

static void note(const MPIX_Pool_progress *progress, void *unused) {
    (void)unused;
    if (!noticed && progress->agents == ranks - 1 && progress->queued + progress->running > 0) noticed = now();
}

static MPIX_Pool run(int two, int spills, int seeder) {
    MPIX_Pool pool = create(hints("results", "true", "report_failures", "false",
                                  "copies", two ? "2" : "1", "memory", spills ? "0" : "9999999", NULL));
    if (death) MPIX_Pool_on_progress(pool, note, NULL);
    if (rank == seeder) CHECK_EQ(push(pool, 1, 0, SIZE), MPI_SUCCESS);
    for (MPI_Count id; (id = take(pool, SIZE)); finish(pool, id)) {
        push_children(pool, id, TASKS, SIZE);
        usleep(id % 4 * 10000);
    }
    return pool;
}

int main(int argc, char **argv) {
    start();
    CHECK(argc > 1);
    srand48(atol(argv[1]));
    int victim = drand48() < 0.3 ? 0 : (int)(drand48() * ranks), two = drand48() < 0.6, spills = drand48() < 0.3;
    MPI_Barrier(MPI_COMM_WORLD);
    double began = now();
    MPIX_Pool pool = run(two, spills, 0);
    MPIX_Pool_free(&pool);
    death = now() + drand48() * (now() - began);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Allreduce(MPI_IN_PLACE, &death, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (rank == victim) {
        timer_t timer;
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
        struct itimerspec when = {.it_value = {(time_t)death, (long)(1e9 * (death - (time_t)death))}};
        CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer) && !timer_settime(timer, TIMER_ABSTIME, &when, NULL));
    }
    pool = run(two, spills, (victim + 1) % ranks);
    if (rank == victim) pause();

    check_tree(pool, TASKS);
    MPI_Count done = count_of(pool, MPIX_POOL_DONE), lost = count_of(pool, MPIX_POOL_LOST);
    CHECK(done == TASKS || (lost > 0 && !two));
    CHECK_EQ(count_of(pool, MPIX_POOL_FAILED), 0);
    printf("counted victim=%d copies=%d done=%lld lost=%lld noticed_ms=%.1f\n", victim, 1 + two, (long long)done,
           (long long)lost, noticed ? 1e3 * (noticed - death) : -1);
    return MPI_Finalize();
}
