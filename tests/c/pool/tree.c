/* A binary tree of tasks, each of which must run exactly once, through the pool or through files in
 * one folder. usage: tree pool|files TASKS BYTES [SECONDS that every 250th leaf takes] */
// test: ranks=8 args="pool 100 500000"
// test: ranks=3 args="files 20 500000"
#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "pool.h"

static MPI_Count tasks, size, fetched;
static unsigned long_seconds;
static int *runs;

static void run(MPI_Count id) {
    runs[id]++;
    if (2 * id > tasks && id % 250 == 0) sleep(long_seconds);
}

static void push_in_place(MPIX_Pool pool, MPI_Count id) {
    uint64_t *words;
    if (id > tasks) return;
    MPIX_Pool_alloc(pool, size, &words);
    fill(words, id, size);
    MPIX_Pool_push(pool, id, 0, words, size);
}

/* The coordinator takes no task itself, so any payload that it touched would be another's. */
static void through_pool(void) {
    MPIX_Pool pool = create(hints("results", rank == 0 ? "true" : "false", NULL));
    MPI_Count id, *result;
    for (int what, seen = 0; rank == 0 && seen < tasks; seen++) {
        MPIX_Pool_next_result(pool, -1, &what, &id, &result, NULL);
        CHECK(what == MPIX_POOL_RESULTS && *result == id);
    }
    if (rank == 1) push_in_place(pool, 1);
    for (; (id = take(pool, size)); finish(pool, id))
        push_in_place(pool, 2 * id), push_in_place(pool, 2 * id + 1), run(id);
    fetched = count_of(pool, MPIX_POOL_BYTES_FETCHED);
    if (rank == 0) {
        MPI_Count control = count_of(pool, MPIX_POOL_BYTES_CONTROL) / tasks;
        CHECK_EQ(count_of(pool, MPIX_POOL_DONE), tasks);
        CHECK(fetched == 0 && count_of(pool, MPIX_POOL_BYTES_SERVED) == 0 && control < size / 100);
        printf("the coordinator moved no payload, and received %lld bytes a task\n", (long long)control);
    }
    MPIX_Pool_free(&pool);
}

static void write_task(uint64_t *words, MPI_Count id) {
    char draft[40], name[40];
    sprintf(draft, "tasks/w%lld", (long long)id), sprintf(name, "tasks/q%lld", (long long)id);
    fill(words, id, size);
    int file = creat(draft, 0600);
    CHECK(write(file, words, size) == size && !close(file) && !rename(draft, name));
}

/* Renaming claims a task. An agent that finds none sleeps for longer each time. */
static void through_files(void) {
    uint64_t *words = malloc(size);
    char mine[40];
    sprintf(mine, "tasks/r%d", rank);
    if (rank == 0) write_task(words, 1);
    for (int pause = 1000;;) {
        DIR *folder = opendir("tasks");
        MPI_Count id = 0;
        if (!folder) return;
        for (struct dirent *entry; !id && (entry = readdir(folder));)
            if (*entry->d_name == 'q' && !renameat(dirfd(folder), entry->d_name, AT_FDCWD, mine))
                id = atoll(entry->d_name + 1);
        closedir(folder);
        if (!id) {
            /* This succeeds only when no task is queued or running. */
            if (!access("begun", F_OK) && !rmdir("tasks")) return;
            usleep(pause), pause = pause < 64000 ? 2 * pause : pause;
            continue;
        }
        int file = open(mine, O_RDONLY);
        CHECK(read(file, words, size) == size && !close(file));
        verify(words, id, size);
        if (id == 1) close(creat("begun", 0600));
        for (MPI_Count child = 2 * id; child <= 2 * id + 1 && child <= tasks; child++) write_task(words, child);
        run(id), unlink(mine), pause = 1000;
    }
}

int main(int argc, char **argv) {
    start();
    CHECK(argc > 3);
    int files = !strcmp(argv[1], "files");
    tasks = atoll(argv[2]), size = atoll(argv[3]), long_seconds = argc > 4 ? atoi(argv[4]) : 0;
    runs = calloc(tasks + 1, sizeof *runs);
    if (files && rank == 0) unlink("begun"), CHECK(!mkdir("tasks", 0700));
    MPI_Barrier(MPI_COMM_WORLD);
    double began = now();
    files ? through_files() : through_pool();
    double seconds = now() - began;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    double cpu = usage.ru_utime.tv_sec + usage.ru_stime.tv_sec + 1e-6 * (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
    double mine[] = {usage.ru_maxrss / 1024.0, cpu, (double)fetched / size}, sum[3], largest;
    MPI_Reduce(mine, sum, 3, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Reduce(mine, &largest, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    MPI_Reduce(rank ? runs : MPI_IN_PLACE, runs, (int)tasks + 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        for (MPI_Count id = 1; id <= tasks; id++) CHECK_EQ(runs[id], 1);
        printf("%s: %lld tasks ran once each on %d agents in %.3f s (%.0f a second, %.2f s of CPU); %.0f payloads "
               "fetched; peak resident MiB: mean %.1f, largest %.1f, rank 0 %.1f\n",
               argv[1], (long long)tasks, ranks, seconds, tasks / seconds, sum[1], sum[2], sum[0] / ranks, largest, mine[0]);
    }
    return MPI_Finalize();
}
