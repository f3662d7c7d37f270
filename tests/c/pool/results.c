/* Results as they come, tasks that wait for others, failing, cancelling and stopping. */
// test: ranks=4 abi=both
// test: ranks=4 flags="--survive -launcher fork -hosts a:2,b:2" env=CAMPION_TCP_INTERFACES=lo
// test: ranks=2 args=fail status=1 expect="1 failed, and 0 were lost; task 1: "
#include "pool.h"

enum { SIZE = 3 << 20 };

static int next(MPIX_Pool pool, MPI_Count *id, void *bytes, MPI_Count *size) {
    int what;
    CHECK_EQ(MPIX_Pool_next_result(pool, -1, &what, id, bytes, size), MPI_SUCCESS);
    return what;
}

/* Rank 1 pushes each task only when it has the last one's result. The coordinator takes none. */
static void long_results_come_straight_and_at_once(void) {
    MPIX_Pool pool = create(hints("results", rank == 1 ? "true" : "false", "keep_results", "false", NULL));
    MPI_Count id, size;
    uint64_t *words, *first = NULL;
    if (rank == 1) {
        for (MPI_Count task = 1; task <= 6; task++) {
            push(pool, task, 0, 8);
            CHECK(next(pool, &id, &words, &size) == MPIX_POOL_RESULTS && id == task && size == SIZE);
            verify(words, id, SIZE);
            if (task == 1) MPIX_Pool_retain(pool, first = words);
        }
        CHECK_EQ(count_of(pool, MPIX_POOL_BYTES_FETCHED), 6 * SIZE);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        CHECK_EQ(next(pool, &id, NULL, NULL), MPIX_POOL_ENDED);
        CHECK_EQ(count_of(pool, MPIX_POOL_RESULTS), 0);
    }
    if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    while ((id = take(pool, 8))) {
        MPIX_Pool_alloc(pool, SIZE, &words);
        fill(words, id, SIZE);
        MPIX_Pool_finish(pool, words, SIZE);
    }
    if (rank == 0) CHECK(count_of(pool, MPIX_POOL_BYTES_SERVED) == 0 && count_of(pool, MPIX_POOL_BYTES_CONTROL) < SIZE / 100);
    CHECK(count_of(pool, MPIX_POOL_BYTES_PEAK) <= 2 * SIZE);
    MPIX_Pool_free(&pool);
    if (first) verify(first, 1, SIZE), MPIX_Pool_release(first);
}

static void allocated_memory_is_not_copied(void) {
    MPIX_Pool pool;
    MPI_Count id, size;
    void *given, *got;
    int flag;
    MPIX_Pool_create(MPI_COMM_SELF, hints("results", "true", NULL), &pool);
    MPIX_Pool_alloc(pool, SIZE, &given);
    MPIX_Pool_push(pool, 1, 0, memset(given, 1, SIZE), SIZE);
    MPIX_Pool_take(pool, &flag, &id, &got, &size);
    CHECK(got == given);
    MPIX_Pool_alloc(pool, SIZE, &given);
    MPIX_Pool_finish(pool, memset(given, 2, SIZE), SIZE);
    CHECK(next(pool, &id, &got, &size) == MPIX_POOL_RESULTS && got == given);
    MPIX_Pool_next_result(pool, 10, &flag, &id, &got, &size);
    CHECK_EQ(flag, MPIX_POOL_TIMED_OUT);
    MPIX_Pool_free(&pool);
}

/* Task n adds up the results of 2n and 2n + 1, which are pushed later, by other agents. Results spill. */
static void tasks_get_the_results_that_they_wait_for(void) {
    enum { LEAVES = 16, WORDS = 5000 };
    static uint64_t sum[WORDS];
    MPIX_Pool pool = create(hints("results", "true", "memory", "50000", NULL));
    const uint64_t *input;
    MPI_Count id, from, size;
    for (id = 1 + rank; id < 2 * LEAVES; id += ranks)
        MPIX_Pool_submit(pool, id, 0, NULL, 0, id < LEAVES ? 2 : 0, (MPI_Count[]){2 * id, 2 * id + 1}, MPIX_POOL_NO_WAIT);
    while ((id = take(pool, 0))) {
        for (int word = 0; word < WORDS; word++) sum[word] = id < LEAVES ? 0 : word;
        for (int index = 0; index < count_of(pool, MPIX_POOL_INPUTS); index++) {
            MPIX_Pool_get_input(pool, index, &from, &input, &size);
            CHECK(from == 2 * id + index && size == sizeof sum);
            for (int word = 0; word < WORDS; word++) sum[word] += input[word];
        }
        MPIX_Pool_finish(pool, sum, sizeof sum);
    }
    CHECK_EQ(count_of(pool, MPIX_POOL_RESULTS), 2 * LEAVES - 1);
    MPIX_Pool_get_task(pool, MPIX_POOL_RESULTS, 0, &id, &input, &size);
    for (int word = 0; word < WORDS; word++) CHECK_EQ(input[word], LEAVES * word);
    MPIX_Pool_free(&pool);
}

static void expect(MPIX_Pool pool, int what, MPI_Count task, const char *reason) {
    MPI_Count id, size;
    const char *text;
    CHECK_EQ(next(pool, &id, &text, &size), what);
    CHECK(id == task && (size_t)size >= strlen(reason) && !memcmp(text, reason, strlen(reason)));
}

static void failures_have_reasons_and_spread(void) {
    MPIX_Pool pool;
    MPI_Count id, size;
    const char *text;
    int flag;
    MPIX_Pool_create(MPI_COMM_SELF, hints("results", "true", "attempts", "2", "fifo", "true", "report_failures", "false", NULL), &pool);
    for (id = 1; id <= 3; id++) push(pool, id, 0, 0);
    for (id = 1; id <= 4; id++) MPIX_Pool_submit(pool, 10 + id, 0, NULL, 0, 1, &id, 0);
    CHECK_EQ(take(pool, 0), 1);
    MPIX_Pool_cancel(pool, 1, &flag);
    CHECK(!flag);
    MPIX_Pool_fail(pool, "first", 1);
    CHECK_EQ(take(pool, 0), 1);
    MPIX_Pool_fail(pool, "second", 1);
    expect(pool, MPIX_POOL_FAILED, 1, "second");
    expect(pool, MPIX_POOL_FAILED, 11, "it needs the result of task 1, which has failed");
    CHECK_EQ(take(pool, 0), 2);
    MPIX_Pool_fail(pool, "hopeless", 0);
    expect(pool, MPIX_POOL_FAILED, 2, "hopeless");
    expect(pool, MPIX_POOL_FAILED, 12, "it needs");
    MPIX_Pool_cancel(pool, 3, &flag);
    CHECK(flag);
    expect(pool, MPIX_POOL_CANCELLED, 3, "");
    expect(pool, MPIX_POOL_CANCELLED, 13, "");
    expect(pool, MPIX_POOL_FAILED, 14, "it needs the result of task 4, which was never pushed");
    CHECK(take(pool, 0) == 0 && count_of(pool, MPIX_POOL_FAILED) == 5 && count_of(pool, MPIX_POOL_CANCELLED) == 2);
    MPIX_Pool_get_task(pool, MPIX_POOL_REASONS, 1, &id, &text, &size);
    CHECK(id == 2 && size == 8 && !memcmp(text, "hopeless", 8));
    MPIX_Pool_free(&pool);
}

/* The tree has no end. Task 2 is as long as the search, and the answer is in 48, which is not below it. */
/* Under --survive, the answer is still being copied as they do. */
static void all_leave_after_a_stop(void) {
    static char answer[SIZE];
    MPIX_Pool pool = create(hints(NULL));
    if (rank == 0) {
        push(pool, 1, 0, 8);
        CHECK_EQ(take(pool, 8), 1);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPIX_Pool_stop(pool), MPIX_Pool_finish(pool, answer, SIZE);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(MPIX_Pool_leave(pool), MPI_SUCCESS);
    MPIX_Pool_free(&pool);
}

static void a_search_stops_at_its_answer(void) {
    MPIX_Pool pool = create(hints("results", "true", "fifo", "true", NULL));
    MPI_Count id, answer = 0;
    int is_stopped = 0;
    if (rank == 0) push(pool, 1, 0, 10000);
    while ((id = take(pool, 10000))) {
        while (id == 2 && !is_stopped) MPIX_Pool_is_stopped(pool, &is_stopped), usleep(1000);
        if (id == 48) MPIX_Pool_stop(pool);
        for (int child = 0; child < 2; child++) push(pool, 2 * id + child, -(int)id, 10000);
        if (id == 2) MPIX_Pool_give_up(pool);
        else finish(pool, id);
    }
    for (MPI_Count i = count_of(pool, MPIX_POOL_RESULTS); i--;) answer += id_at(pool, MPIX_POOL_RESULTS, i) == 48;
    CHECK(answer == 1 && count_of(pool, MPIX_POOL_CANCELLED) > 2 && count_of(pool, MPIX_POOL_FAILED) == 0);
    CHECK_EQ(push(pool, 1, 0, 8), MPI_SUCCESS);
    MPIX_Pool_free(&pool);
}

int main(int argc, char **argv) {
    (void)argv;
    start();
    if (argc > 1) {
        MPIX_Pool pool = create(hints(NULL));
        if (rank == 1) push(pool, 1, 0, 8);
        while (take(pool, 8)) MPIX_Pool_fail(pool, "no convergence", 1);
        return MPI_Finalize();
    }
    long_results_come_straight_and_at_once();
    allocated_memory_is_not_copied();
    tasks_get_the_results_that_they_wait_for();
    failures_have_reasons_and_spread();
    all_leave_after_a_stop();
    a_search_stops_at_its_answer();
    return MPI_Finalize();
}
