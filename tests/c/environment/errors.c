// Errors name the call, the argument and its value, and reach the right handler.
// test: ranks=1 abi=all
// test: ranks=2 args=fatal status=nonzero expect="rank 1 on" expect="MPI_Comm_size: comm is MPI_COMM_NULL (MPI_ERR_COMM)"
// test: ranks=2 args=abort status=42 expect="MPI_Abort was called with code 42"
// test: ranks=alone args=early status=nonzero expect="exists only between MPI_Init and MPI_Finalize"
#include "check.h"

static MPI_Comm heard_on;
static int heard_class;

static void listen(MPI_Comm *comm, int *code, ...) {
    heard_on = *comm;
    MPI_Error_class(*code, &heard_class);
}

static void bad_handles(void) {
    int value;
    MPI_Comm comm, world = MPI_COMM_WORLD;
    MPI_Group group;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm stale = comm;
    MPI_Comm_free(&comm);
    MPI_Comm_group(MPI_COMM_WORLD, &group);
    CHECK_ERROR(MPI_Comm_size(stale, &value), MPI_ERR_COMM, "has been freed");
    CHECK_ERROR(MPI_Comm_size((MPI_Comm)group, &value), MPI_ERR_COMM, "is no communicator");
    CHECK_ERROR(MPI_Comm_size((MPI_Comm)0, &value), MPI_ERR_COMM, "comm is 0x0");
    CHECK_ERROR(MPI_Comm_free(&world), MPI_ERR_COMM, "MPI_Comm_free: comm is MPI_COMM_WORLD, which cannot be freed");
    MPI_Group_free(&group);
}

static void handlers(void) {
    MPI_Errhandler handler, again;
    MPI_Comm child;
    int value;
    MPI_Comm_create_errhandler(listen, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler first = handler;
    MPI_Errhandler_free(&handler);
    MPI_Comm_dup(MPI_COMM_WORLD, &child);
    MPI_Comm_get_errhandler(child, &again);
    CHECK(again == first);
    MPI_Errhandler_free(&again);

    CHECK_ERROR(MPI_Comm_remote_size(child, &value), MPI_ERR_COMM, "no remote group");
    CHECK(heard_on == child && heard_class == MPI_ERR_COMM);
    CHECK_EQ(MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_IO), MPI_SUCCESS);
    CHECK(heard_on == MPI_COMM_WORLD && heard_class == MPI_ERR_IO);
    MPI_Comm_free(&child);
}

static void codes(void) {
    int class, code, flag, *last;
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "out of biscuits");
    CHECK_ERROR(code, class, "out of biscuits");
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &flag);
    CHECK(flag && *last == class && class > MPI_ERR_LASTCODE);
    CHECK_ERROR(MPI_Remove_error_class(class), MPI_ERR_ARG, "remove its codes first");
    CHECK(!MPI_Remove_error_string(code) && !MPI_Remove_error_code(code) && !MPI_Remove_error_class(class));
    CHECK_ERROR(MPI_Error_class(code, &class), MPI_ERR_ARG, "no such error code");

    /* A code keeps its class when its text is long gone. */
    int old = MPI_Group_size(MPI_GROUP_NULL, &flag);
    for (int round = 0; round < 300; round++) {
        code = MPI_Comm_size(MPI_COMM_NULL, &flag);
        CHECK(code <= MPI_ERR_LASTCODE);
        CHECK_ERROR(code, MPI_ERR_COMM, "MPI_Comm_size");
    }
    CHECK_ERROR(old, MPI_ERR_GROUP, "invalid group");
}

int main(int argc, char **argv) {
    int rank;
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "early")) MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1 && !strcmp(mode, "fatal")) MPI_Comm_size(MPI_COMM_NULL, &rank);
    if (rank == 1 && !strcmp(mode, "abort")) MPI_Abort(MPI_COMM_WORLD, 42);

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Group_size(MPI_GROUP_NULL, &rank), MPI_ERR_GROUP, "group is MPI_GROUP_NULL");
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    bad_handles();
    handlers();
    codes();
    CHECK_ERROR(MPI_Init(NULL, NULL), MPI_ERR_OTHER, "once in a process");
    MPI_Finalize();
}
