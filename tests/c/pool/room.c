/* Spilling, and what a producer meets when there is no room. */
// test: ranks=3 env=CAMPION_SINGLE_COPY=0
#include <fcntl.h>
#include <sys/resource.h>

#include "pool.h"

enum { SIZE = 8 << 20, SMALL = 100000 };

/* Rank 1 makes no call until rank 2 has its payload. */
static void a_busy_holder_serves_what_it_has_spilled(void) {
    MPIX_Pool pool = create(hints("memory", "0", "spill_folder", ".", NULL));
    if (rank == 1) {
        push(pool, 1, 0, SIZE);
        push(pool, 2, 1, 8);
        CHECK_EQ(take(pool, 8), 2);
        CHECK_EQ(count_of(pool, MPIX_POOL_BYTES_SPILLED), SIZE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        while (access("taken", F_OK)) usleep(20000);
        finish(pool, 2);
    } else if (rank == 2) {
        usleep(300000);
        double asked = now();
        CHECK_EQ(take(pool, SIZE), 1);
        printf("a spilled payload of 8 MiB came from a busy holder in %.1f ms\n", 1e3 * (now() - asked));
        close(creat("taken", 0600));
        finish(pool, 1);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(take(pool, 0), 0);
    if (rank == 0) CHECK_EQ(count_of(pool, MPIX_POOL_BYTES_FETCHED) + count_of(pool, MPIX_POOL_BYTES_SERVED), 0);
    MPIX_Pool_free(&pool);
}

/* There is room for three payloads, so the fourth push needs a task to have ended. */
static void a_full_folder_pushes_back(MPI_Info info) {
    MPIX_Pool pool = create(info);
    MPI_Count id;
    for (id = 1; rank == 0 && id <= 20; id++) {
        CHECK_EQ(push(pool, id, 0, SMALL), MPI_SUCCESS);
        if (id == 3) MPI_Barrier(MPI_COMM_WORLD);
        if (id == 4) CHECK_EQ(unlink("ending"), 0);
    }
    if (rank != 0) MPI_Barrier(MPI_COMM_WORLD), usleep(50000), close(creat("ending", 0600));
    while ((id = take(pool, SMALL))) finish(pool, id);
    CHECK_EQ(count_of(pool, MPIX_POOL_DONE), 20);
    unlink("ending");
    MPIX_Pool_free(&pool);
}

static void a_wait_that_cannot_end_is_an_error(void) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPIX_Pool pool = create(hints("memory", "100000", "spill_limit", "0", NULL));
    if (rank == 1) {
        CHECK_ERROR(push(pool, 1, 0, 2 * SMALL), MPI_ERR_NO_SPACE, "memory budget is 100000");
        CHECK_EQ(push(pool, 2, 0, SMALL), MPI_SUCCESS);
    }
    for (MPI_Count id; (id = take(pool, SMALL));) finish(pool, id);
    CHECK_EQ(count_of(pool, MPIX_POOL_DONE), 1);
    MPIX_Pool_free(&pool);
}

int main(void) {
    start();
    a_busy_holder_serves_what_it_has_spilled();
    a_full_folder_pushes_back(hints("memory", "100000", "spill_limit", "200000", NULL));
    a_wait_that_cannot_end_is_an_error();
    /* Now it is the kernel that refuses the write. */
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit usual, small = {2 * SMALL + 1000, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &small);
    a_full_folder_pushes_back(hints("memory", "100000", NULL));
    setrlimit(RLIMIT_FSIZE, &usual);
    return MPI_Finalize();
}
