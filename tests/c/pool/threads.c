/* One agent in several threads at once. */
// test: ranks=1,3 cflags=-pthread env=CAMPION_TCP_INTERFACES=lo
#include <pthread.h>
#include <semaphore.h>

#include "pool.h"

enum { SIZE = 20000, TASKS = 40, WORKERS = 3 };

static MPIX_Pool pool;
static sem_t go;

static void *work(void *unused) {
    for (MPI_Count id; (id = take(pool, SIZE)); finish(pool, id))
        if (id <= TASKS) push(pool, TASKS + id, 0, SIZE);
    return unused;
}

static void *submit(void *unused) {
    static uint64_t words[SIZE / 8];
    for (MPI_Count id = 1; id <= TASKS; id++) {
        fill(words, id, SIZE);
        MPIX_Pool_submit(pool, id, 0, words, SIZE, 0, NULL, MPIX_POOL_NO_WAIT);
    }
    return unused;
}

static void as_an_executor(void) {
    pthread_t threads[WORKERS + 1];
    char is_done[2 * TASKS + 1] = {0};
    pool = create(hints("slots", "3", "results", rank == 0 ? "true" : "false", "keep_results", "false", NULL));
    MPIX_Pool_hold(pool, rank == 0);
    for (int i = 0; i < WORKERS + (rank == 0); i++) pthread_create(&threads[i], NULL, i < WORKERS ? work : submit, NULL);
    for (int what, count = 0; rank == 0 && count < 2 * TASKS; count++) {
        MPI_Count id;
        MPIX_Pool_next_result(pool, -1, &what, &id, NULL, NULL);
        CHECK(what == MPIX_POOL_RESULTS && !is_done[id]++ && (id <= TASKS || is_done[id - TASKS]));
    }
    if (rank == 0) MPIX_Pool_stop(pool);
    for (int i = 0; i < WORKERS + (rank == 0); i++) pthread_join(threads[i], NULL);
    CHECK_EQ(count_of(pool, MPIX_POOL_DONE), 2 * TASKS);
    MPIX_Pool_free(&pool);
}

static void one_thread_has_two_tasks(void) {
    MPIX_Pool_create(MPI_COMM_SELF, hints("slots", "2", "results", "true", NULL), &pool);
    push(pool, 1, 1, 8), push(pool, 2, 0, 8);
    CHECK(take(pool, 8) == 1 && take(pool, 8) == 2);
    MPIX_Pool_submit(pool, 3, 0, NULL, 0, 0, NULL, MPIX_POOL_INDEPENDENT);
    MPIX_Pool_select(pool, 1);
    finish(pool, 1), finish(pool, 2);
    CHECK_EQ(take(pool, 0), 3);
    finish(pool, 3);
    CHECK(take(pool, 0) == 0 && id_at(pool, MPIX_POOL_RESULTS, 0) == 1 && id_at(pool, MPIX_POOL_RESULTS, 1) == 2);
    MPIX_Pool_free(&pool);
}

static void stall(const MPIX_Pool_progress *progress, void *has_stalled) {
    (void)progress;
    sem_post(has_stalled);
    sem_wait(&go), sem_post(&go);
}

/* The coordinator's callback does not return until all tasks are done. */
static void a_slow_callback_stalls_nobody(void) {
    sem_t has_stalled;
    MPI_Count id;
    sem_init(&has_stalled, 0, 0), sem_init(&go, 0, 0);
    pool = create(hints(NULL));
    if (rank == 0) MPIX_Pool_on_progress(pool, stall, &has_stalled), sem_wait(&has_stalled);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int round = 0; round < 5; round++) push(pool, 1, 0, SIZE), id = take(pool, SIZE), finish(pool, id);
    MPI_Barrier(MPI_COMM_WORLD);
    sem_post(&go);
    work(NULL);
    MPIX_Pool_free(&pool);
}

/* The worker has been in `take` for as long as the spawn has lasted. */
static void admit_while_another_thread_takes(char *program) {
    pthread_t worker;
    MPI_Comm child;
    MPIX_Pool_create(MPI_COMM_SELF, hints("joinable", "true", NULL), &pool);
    MPIX_Pool_hold(pool, 1);
    pthread_create(&worker, NULL, work, NULL);
    MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &child, MPI_ERRCODES_IGNORE);
    MPIX_Pool_admit(pool, child);
    MPI_Comm_disconnect(&child);
    MPIX_Pool_hold(pool, 0);
    pthread_join(worker, NULL);
    CHECK_EQ(count_of(pool, MPIX_POOL_DONE), 2);
    MPIX_Pool_free(&pool);
}

int main(int argc, char **argv) {
    MPI_Comm parent;
    (void)argc;
    start();
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        MPIX_Pool_join(parent, MPI_INFO_NULL, &pool);
        MPI_Comm_disconnect(&parent);
        push(pool, 1, 0, SIZE);
        work(NULL);
        return MPI_Finalize();
    }
    as_an_executor();
    one_thread_has_two_tasks();
    a_slow_callback_stalls_nobody();
    if (rank == 0) admit_while_another_thread_takes(argv[0]);
    return MPI_Finalize();
}
