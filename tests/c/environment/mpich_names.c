/* MPICH's own names, which programs built against it use: callbacks with a state, removing errors, and GPU streams. */
// test: ranks=1
#include "check.h"

static int calls, destroyed;
static void destroy(void *state) { destroyed += state == &calls; }
static void on_comm(MPI_Comm comm, int code, void *state) { *(int *)state += comm == MPI_COMM_SELF && code == MPI_ERR_OTHER; }
static void on_file(MPI_File file, int code, void *state) {}
static void on_session(MPI_Session session, int code, void *state) {}
static void on_window(MPI_Win win, int code, void *state) {}
static void add(void *in, void *inout, MPI_Count count, MPI_Datatype type, void *state) { *(int *)inout += *(int *)in + *(int *)state; }

int main(void) {
    MPI_Errhandler handlers[4];
    MPI_Op op;
    int sum = 10, class, code;
    MPI_Init(NULL, NULL);
    MPIX_Comm_create_errhandler_x(on_comm, destroy, &calls, &handlers[0]);
    MPIX_File_create_errhandler_x(on_file, destroy, &calls, &handlers[1]);
    MPIX_Session_create_errhandler_x(on_session, destroy, &calls, &handlers[2]);
    MPIX_Win_create_errhandler_x(on_window, destroy, &calls, &handlers[3]);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handlers[0]), MPI_Comm_call_errhandler(MPI_COMM_SELF, MPI_ERR_OTHER);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPIX_Op_create_x(add, destroy, 1, &calls, &op), MPI_Reduce_local(&(int){100}, &sum, 1, MPI_INT, op), MPI_Op_free(&op);
    for (int k = 0; k < 4; k++) MPI_Errhandler_free(&handlers[k]);
    CHECK(calls == 1 && sum == 111 && destroyed == 5);

    MPI_Add_error_class(&class), MPI_Add_error_code(class, &code), MPI_Add_error_string(code, "mine");
    CHECK(MPIX_Delete_error_class(class) != MPI_SUCCESS);
    CHECK(!MPIX_Delete_error_string(code) && !MPIX_Delete_error_code(code) && !MPIX_Delete_error_class(class));

    MPI_Request request = MPI_REQUEST_NULL;
    CHECK_ERROR(MPIX_Isend_enqueue(&sum, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request), MPI_ERR_UNSUPPORTED_OPERATION, "GPU stream");
    CHECK_ERROR(MPIX_Irecv_enqueue(&sum, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request), MPI_ERR_UNSUPPORTED_OPERATION, "GPU stream");
    CHECK_ERROR(MPIX_Waitall_enqueue(1, &request, MPI_STATUSES_IGNORE), MPI_ERR_UNSUPPORTED_OPERATION, "GPU stream");
    MPI_Finalize();
}
