/* What the pool's tests share: payloads that prove their id, and a binary tree of tasks. */
#include <campion_pool.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

static int rank, ranks;

static inline void start(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
}

static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* Keys and values in turn, up to NULL. */
static inline MPI_Info hints(const char *key, ...) {
    MPI_Info info;
    va_list rest;
    MPI_Info_create(&info);
    va_start(rest, key);
    for (; key; key = va_arg(rest, const char *)) MPI_Info_set(info, key, va_arg(rest, const char *));
    va_end(rest);
    return info;
}

static inline MPIX_Pool create(MPI_Info info) {
    MPIX_Pool pool;
    CHECK_EQ(MPIX_Pool_create(MPI_COMM_WORLD, info, &pool), MPI_SUCCESS);
    MPI_Info_free(&info);
    return pool;
}

static inline void fill(uint64_t *words, MPI_Count id, MPI_Count size) {
    for (MPI_Count i = 0; i < size / 8; i++) words[i] = ((uint64_t)id << 32) + i;
}

static inline void verify(const uint64_t *words, MPI_Count id, MPI_Count size) {
    uint64_t wrong = 0;
    for (MPI_Count i = 0; i < size / 8; i++) wrong |= words[i] ^ (((uint64_t)id << 32) + i);
    if (wrong) FAIL("task %lld has a wrong payload", (long long)id);
}

static inline int push(MPIX_Pool pool, MPI_Count id, int priority, MPI_Count size) {
    uint64_t *words = malloc(size);
    fill(words, id, size);
    int code = MPIX_Pool_push(pool, id, priority, words, size);
    free(words);
    return code;
}

/* The id of the next task, whose payload has been checked, or 0 at the end. */
static inline MPI_Count take(MPIX_Pool pool, MPI_Count expected_size) {
    MPI_Count id, size;
    const uint64_t *words;
    int got;
    CHECK_EQ(MPIX_Pool_take(pool, &got, &id, &words, &size), MPI_SUCCESS);
    if (!got) return 0;
    CHECK_EQ(size, expected_size);
    verify(words, id, size);
    return id;
}

static inline void push_children(MPIX_Pool pool, MPI_Count id, MPI_Count tasks, MPI_Count size) {
    for (MPI_Count child = 2 * id; child <= 2 * id + 1 && child <= tasks; child++)
        CHECK_EQ(push(pool, child, 0, size), MPI_SUCCESS);
}

static inline void finish(MPIX_Pool pool, MPI_Count id) {
    CHECK_EQ(MPIX_Pool_finish(pool, &id, sizeof id), MPI_SUCCESS);
}

static inline MPI_Count count_of(MPIX_Pool pool, int what) {
    MPI_Count count;
    CHECK_EQ(MPIX_Pool_get_count(pool, what, &count), MPI_SUCCESS);
    return count;
}

static inline MPI_Count id_at(MPIX_Pool pool, int what, MPI_Count index) {
    MPI_Count id, size;
    const MPI_Count *result;
    CHECK_EQ(MPIX_Pool_get_task(pool, what, index, &id, &result, &size), MPI_SUCCESS);
    CHECK(what == MPIX_POOL_RESULTS ? size == sizeof id && *result == id : size == 0);
    return id;
}

/* Each task whose parent is done is listed exactly once, and no other. */
static inline void check_tree(MPIX_Pool pool, MPI_Count tasks) {
    char *list_of = calloc(tasks + 1, 1);
    for (int what = MPIX_POOL_RESULTS; what <= MPIX_POOL_LOST; what++)
        for (MPI_Count i = count_of(pool, what); i--;) {
            MPI_Count id = id_at(pool, what, i);
            CHECK(id >= 1 && id <= tasks && !list_of[id]);
            list_of[id] = (char)what;
        }
    for (MPI_Count id = 2; id <= tasks; id++) CHECK_EQ(list_of[id] != 0, list_of[id / 2] == MPIX_POOL_RESULTS);
    CHECK_EQ(count_of(pool, MPIX_POOL_DONE), count_of(pool, MPIX_POOL_RESULTS));
    free(list_of);
}
