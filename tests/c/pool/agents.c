/* Order, locality, fetching ahead, leaving, progress, and calls that are wrong. */
// test: ranks=4 abi=both
// test: ranks=4 flags="-launcher fork -hosts a:2,b:2" env=CAMPION_TCP_INTERFACES=lo
// test: args="results alone" env=CAMPION_DEADLOCK_QUIET_SECONDS=1 status=endless expect="one must take them"
// test: args=late env=CAMPION_DEADLOCK_QUIET_SECONDS=1 status=endless expect="rank 1 and 0 more of its agents"
#include "pool.h"

enum { SIZE = 200000 };

static void priorities_come_first(void) {
    MPIX_Pool pool;
    MPIX_Pool_create(MPI_COMM_SELF, MPI_INFO_NULL, &pool);
    for (int id = 1; id <= 6; id++) push(pool, id, id * 5 % 7, 8);
    for (MPI_Count id, priority = 6; (id = take(pool, 8)); finish(pool, id)) CHECK_EQ(id * 5 % 7, priority--);
    CHECK_EQ(count_of(pool, MPIX_POOL_DONE), 6);
    MPIX_Pool_free(&pool);
}

/* Each agent has two tasks more than it runs before all meet again. */
static void own_tasks_come_first(void) {
    MPIX_Pool pool = create(hints(NULL));
    MPI_Count id;
    for (int i = 1; i <= 5; i++) push(pool, 10 * rank + i, 0, SIZE);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 3; i++, finish(pool, id)) CHECK_EQ((id = take(pool, SIZE)) / 10, rank);
    CHECK_EQ(count_of(pool, MPIX_POOL_BYTES_FETCHED), 0);
    MPI_Barrier(MPI_COMM_WORLD);
    while ((id = take(pool, SIZE))) finish(pool, id);
    MPIX_Pool_free(&pool);
}

static void the_next_task_is_fetched_ahead_but_can_go_to_an_idle_agent(void) {
    MPIX_Pool pool = create(hints(NULL));
    MPI_Count id;
    for (id = 1; rank == 0 && id <= 2; id++) push(pool, id, 0, SIZE);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        id = take(pool, SIZE);
        while (count_of(pool, MPIX_POOL_BYTES_FETCHED) < 2 * SIZE) usleep(1000);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 2) CHECK((id = take(pool, SIZE)));
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1 || rank == 2) finish(pool, id);
    CHECK_EQ(take(pool, SIZE), 0);
    MPIX_Pool_free(&pool);
}

static void note(const MPIX_Pool_progress *progress, void *latest) {
    CHECK(progress->done >= ((MPIX_Pool_progress *)latest)->done);
    *(MPIX_Pool_progress *)latest = *progress;
}

/* The coordinator and both deputies go, each in the middle of a task. */
static void leavers_hand_over(void) {
    MPIX_Pool pool = create(hints("results", "true", "memory", "500000", NULL));
    MPIX_Pool_progress latest = {0};
    MPI_Count id;
    MPIX_Pool_on_progress(pool, note, &latest);
    if (rank == 0) push(pool, 1, 0, SIZE);
    if (rank == 3) MPI_Barrier(MPI_COMM_WORLD);
    for (int runs = 0; (id = take(pool, SIZE)); runs++) {
        push_children(pool, id, 60, SIZE);
        if (rank < 3 && runs == 3) MPIX_Pool_leave(pool);
        else finish(pool, id);
    }
    if (rank < 3) MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 3) {
        check_tree(pool, 60);
        CHECK(latest.done == 60 && latest.queued == 0);
    }
    MPIX_Pool_free(&pool);
}

static void mistakes_are_named(void) {
    MPIX_Pool pool;
    MPI_Count id, size;
    void *payload;
    int got;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPIX_Pool_create(MPI_COMM_SELF, hints("memory", "1G", NULL), &pool), MPI_ERR_ARG, "no unit");
    CHECK_ERROR(MPIX_Pool_create(MPI_COMM_SELF, hints("copies", "3", NULL), &pool), MPI_ERR_ARG, "1 or 2");
    CHECK_ERROR(MPIX_Pool_create(MPI_COMM_SELF, hints("attempts", "0", NULL), &pool), MPI_ERR_ARG, "1 to 255");
    CHECK_ERROR(MPIX_Pool_join(MPI_COMM_SELF, MPI_INFO_NULL, &pool), MPI_ERR_ARG, "intercommunicator");
    CHECK_ERROR(MPIX_Pool_give_up(MPIX_POOL_NULL), MPI_ERR_ARG, "no pool");
    MPIX_Pool_create(MPI_COMM_SELF, hints("results", " TRUE ", "report_failures", "false", NULL), &pool);
    CHECK_ERROR(MPIX_Pool_finish(pool, NULL, 0), MPI_ERR_ARG, "no task");
    CHECK_ERROR(MPIX_Pool_push(pool, 1, 0, NULL, 8), MPI_ERR_BUFFER, "null");
    CHECK_ERROR(MPIX_Pool_get_count(pool, MPIX_POOL_DONE, &id), MPI_ERR_ARG, "until");
    push(pool, 9, 0, 0);
    CHECK_ERROR(MPIX_Pool_leave(pool), MPI_ERR_OTHER, "last agent");
    for (int attempt = 0; attempt < 3; attempt++) {
        CHECK_EQ(take(pool, 0), 9);
        CHECK_ERROR(MPIX_Pool_take(pool, &got, &id, &payload, &size), MPI_ERR_ARG, "still has a task");
        CHECK_ERROR(MPIX_Pool_get_input(pool, 0, &id, &payload, &size), MPI_ERR_ARG, "has 0 inputs");
        push(pool, 10, 0, 0);
        MPIX_Pool_give_up(pool);
    }
    CHECK_EQ(take(pool, 0), 0);
    CHECK(count_of(pool, MPIX_POOL_DONE) == 0 && id_at(pool, MPIX_POOL_FAILED, 0) == 9);
    CHECK_ERROR(push(pool, 1, 0, 8), MPI_ERR_ARG, "has ended");
    MPIX_Pool_free(&pool);
    CHECK_EQ(pool, MPIX_POOL_NULL);
}

static int refusals;

static void leave_from_within(const MPIX_Pool_progress *progress, void *pool) {
    CHECK_ERROR(MPIX_Pool_leave(*(MPIX_Pool *)pool), MPI_ERR_OTHER, "callback");
    refusals++;
}

static void a_callback_cannot_call_its_pool(void) {
    MPIX_Pool pool;
    MPIX_Pool_create(MPI_COMM_SELF, MPI_INFO_NULL, &pool);
    MPIX_Pool_on_progress(pool, leave_from_within, &pool);
    CHECK(take(pool, 0) == 0 && refusals > 0);
    MPIX_Pool_free(&pool);
}

/* It also leaves its pool to MPI_Finalize. */
static void a_bad_folder_stops_only_its_agent(void) {
    MPIX_Pool pool;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Info info = hints("spill_folder", rank == 0 ? "missing" : ".", NULL);
    if (rank == 0) {
        CHECK_ERROR(MPIX_Pool_create(MPI_COMM_WORLD, info, &pool), MPI_ERR_ARG, "cannot spill to missing");
        return;
    }
    push(pool = create(info), rank, 0, SIZE);
    if (rank == 1) return;
    for (MPI_Count id; (id = take(pool, SIZE));) finish(pool, id);
    CHECK_EQ(count_of(pool, MPIX_POOL_DONE), 3);
}

static void a_forgotten_take_is_reported(void) {
    MPIX_Pool pool = create(hints(NULL));
    if (rank == 0) take(pool, 0);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void tasks_that_nobody_takes_are_reported(void) {
    MPIX_Pool pool = create(hints("results", "true", NULL));
    MPI_Count id;
    int what;
    push(pool, 1, 0, 8);
    MPIX_Pool_next_result(pool, -1, &what, &id, NULL, NULL);
}

int main(int argc, char **argv) {
    (void)argv;
    start();
    if (argc > 2) tasks_that_nobody_takes_are_reported();
    if (argc > 1) a_forgotten_take_is_reported();
    priorities_come_first();
    own_tasks_come_first();
    the_next_task_is_fetched_ahead_but_can_go_to_an_idle_agent();
    leavers_hand_over();
    mistakes_are_named();
    a_callback_cannot_call_its_pool();
    a_bad_folder_stops_only_its_agent();
    return MPI_Finalize();
}
