/* Two jobs join a running pool, whose founders then leave it to them. */
// test: ranks=3 env=CAMPION_TCP_INTERFACES=lo expect="newcomers ended the pool"
#include "pool.h"

enum { SIZE = 200000, TASKS = 60 };

static void found(char *program) {
    MPIX_Pool pool = create(hints("joinable", "true", NULL));
    MPI_Count id;
    if (rank == 0) push(pool, 1, 0, SIZE);
    for (int runs = 0; runs < 3; runs++, finish(pool, id)) push_children(pool, id = take(pool, SIZE), TASKS, SIZE);
    for (int job = 0; rank == 1 && job < 2; job++) {
        MPI_Comm children;
        MPI_Comm_spawn(program, MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children, MPI_ERRCODES_IGNORE);
        MPIX_Pool_admit(pool, children);
        MPI_Comm_set_errhandler(children, MPI_ERRORS_RETURN);
        MPI_Comm_disconnect(&children);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPIX_Pool_leave(pool);
}

static void join(MPI_Comm parent) {
    MPIX_Pool pool;
    MPIX_Pool_join(parent, hints("results", "true", NULL), &pool);
    MPI_Comm_disconnect(&parent);
    for (MPI_Count id; (id = take(pool, SIZE)); finish(pool, id)) push_children(pool, id, TASKS, SIZE), usleep(5000);
    check_tree(pool, TASKS);
    CHECK_EQ(count_of(pool, MPIX_POOL_DONE), TASKS);
    puts("newcomers ended the pool");
}

int main(int argc, char **argv) {
    MPI_Comm parent;
    (void)argc;
    start();
    MPI_Comm_get_parent(&parent);
    if (parent == MPI_COMM_NULL) found(argv[0]);
    else join(parent);
    return MPI_Finalize();
}
