/* Agents that die at chosen points. */
// test: ranks=4 flags="--survive" args=runner expect="survived"
// test: ranks=4 flags="--survive" args="holder 1" status=1 expect="0 failed, and 5 were lost" expect="survived"
// test: ranks=4 flags="--survive" args="holder 2" expect="survived"
// test: ranks=4 flags="--survive -launcher fork -hosts a:2,b:2" env=CAMPION_TCP_INTERFACES=lo args="holder 2" expect="survived"
// test: ranks=5 flags="--survive" args=poison status=1 expect="its agent, world rank" expect="survived"
// test: ranks=8 flags="--survive" args=crashes status=1 expect="4 failed, and 0 were lost" expect="survived"
// test: ranks=4 flags="--survive" env=CAMPION_HOST_TIMEOUT=1 args=keepers expect="survived"
#include <fcntl.h>

#include "pool.h"

enum { SIZE = 100000, TASKS = 30 };

/* Task 1 kills its first runner after pushing children, or every runner. */
static void runner_dies(int always) {
    MPIX_Pool pool = create(hints("results", "true", "copies", always ? "2" : "1", NULL));
    if (rank == 0) push(pool, 1, 0, SIZE);
    for (MPI_Count id; (id = take(pool, SIZE)); finish(pool, id)) {
        push_children(pool, id, TASKS, SIZE);
        if (id == 1 && (always || open("died", O_CREAT | O_EXCL, 0600) >= 0)) raise(SIGKILL);
    }
    check_tree(pool, TASKS);
    CHECK_EQ(count_of(pool, MPIX_POOL_DONE), always ? 0 : TASKS);
    if (always) CHECK_EQ(id_at(pool, MPIX_POOL_FAILED, 0), 1);
    int left;
    MPI_Comm survivors;
    MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors);
    MPI_Comm_size(survivors, &left);
    CHECK_EQ(ranks - left, always ? 3 : 1);
}

static int deaths_so_far(void) {
    MPI_Group failed;
    int count;
    MPIX_Comm_get_failed(MPI_COMM_WORLD, &failed);
    MPI_Group_size(failed, &count);
    MPI_Group_free(&failed);
    return count;
}

/* With the default options, four tasks that crash could kill twelve agents. The tasks between them wait, so that no
 * two crash at once. */
static void some_tasks_crash(void) {
    MPIX_Pool pool = create(hints(NULL));
    for (int id = 1; rank == 0 && id <= 200; id++) push(pool, id, -id, SIZE);
    /* It fails on a rank that is slow to leave it, if the first task has crashed by then. */
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(MPI_COMM_WORLD);
    for (MPI_Count id; (id = take(pool, SIZE)); finish(pool, id)) {
        if (id % 50 == 25) raise(SIGKILL);
        while (deaths_so_far() < (id + 25) / 50) usleep(1000);
    }
    CHECK_EQ(count_of(pool, MPIX_POOL_DONE), 196);
}

static void await_death_of(int victim) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Recv(NULL, 0, MPI_BYTE, victim, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED, "");
}

/* The holder is also the coordinator. */
static void holder_dies(const char *copies) {
    MPIX_Pool pool = create(hints("copies", copies, NULL));
    for (int id = 1; rank == 0 && id <= 5; id++) push(pool, id, 0, SIZE);
    if (rank == 0) raise(SIGKILL);
    await_death_of(0);
    push(pool, 10 + rank, 0, SIZE);
    for (MPI_Count id; (id = take(pool, SIZE));) finish(pool, id);
    int lost = *copies == '1' ? 5 : 0;
    CHECK_EQ(count_of(pool, MPIX_POOL_LOST), lost);
    CHECK_EQ(count_of(pool, MPIX_POOL_DONE), 8 - lost);
    for (int i = 0; i < lost; i++) CHECK_EQ(id_at(pool, MPIX_POOL_LOST, i), i + 1);
}

static void all_keepers_die(void) {
    if (rank < 3) raise(SIGKILL);
    await_death_of(0);
    CHECK_ERROR(push(create(hints(NULL)), 1, 0, SIZE), MPIX_ERR_PROC_FAILED, "both of its deputies");
}

int main(int argc, char **argv) {
    start();
    CHECK(argc > 1);
    if (!strcmp(argv[1], "holder")) holder_dies(argv[2]);
    else if (!strcmp(argv[1], "crashes")) some_tasks_crash();
    else if (!strcmp(argv[1], "keepers")) all_keepers_die();
    else runner_dies(!strcmp(argv[1], "poison"));
    puts("survived");
    return MPI_Finalize();
}
