/* Each error goes to the handler of the object that the standard names, whatever the others have. */
// test: ranks=2 args=heard abi=both
// test: ranks=2 args=heard networks=tcp
// test: ranks=1 args=split status=nonzero expect="MPI_Comm_split: color is -5"
// test: ranks=1 args=keyval status=nonzero expect="MPI_Win_get_attr"
// test: ranks=1 args=waitall status=nonzero expect="MPI_Waitall"
// test: ranks=1 args=self status=nonzero expect="MPI_Type_size"
#include "check.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define HEARD(call, expected) (heard = 0, CHECK((call) != MPI_SUCCESS), CHECK(heard == (expected)))
enum { SELF = 1, COMM, WINDOW, FILES, SESSION };
static int heard, rank, two[2];
static MPI_Errhandler on_comm;

static void hear_self(MPI_Comm *comm, int *code, ...) { heard = heard * 10 + SELF; }
static void hear_comm(MPI_Comm *comm, int *code, ...) { heard = heard * 10 + COMM; }
static void hear_window(MPI_Win *win, int *code, ...) { heard = heard * 10 + WINDOW; }
static void hear_file(MPI_File *file, int *code, ...) { heard = heard * 10 + FILES; }
static void hear_session(MPI_Session *session, int *code, ...) { heard = heard * 10 + SESSION; }

static MPI_Comm heeded(MPI_Comm parent) {
    MPI_Comm comm;
    MPI_Comm_dup(parent, &comm), MPI_Comm_set_errhandler(comm, on_comm);
    return comm;
}

/* A receive that is too short for its message. */
static MPI_Request truncated(MPI_Comm comm) {
    static int one;
    MPI_Request request;
    MPI_Irecv(&one, 1, MPI_INT, rank, 0, comm, &request), MPI_Send(two, 2, MPI_INT, rank, 0, comm);
    return request;
}

static void requests(void) {
    MPI_Comm comm = heeded(WORLD);
    MPI_Request request, send;
    MPI_Message message;
    int flag, one;
    MPI_Recv_init(two, 1, MPI_INT, rank, 0, comm, &request);
    HEARD(MPI_Cancel(&request), COMM);
    MPI_Start(&request);
    HEARD(MPI_Start(&request), COMM), HEARD(MPI_Startall(1, &request), COMM), HEARD(MPI_Test(&request, NULL, IGNORE), COMM);
    MPI_Cancel(&request), MPI_Wait(&request, IGNORE), MPI_Request_free(&request);

    MPI_Psend_init(two, 1, 2, MPI_INT, 1 - rank, 0, comm, MPI_INFO_NULL, &send), MPI_Start(&send);
    MPI_Precv_init(&one, 1, 1, MPI_INT, 1 - rank, 0, comm, MPI_INFO_NULL, &request), MPI_Start(&request);
    HEARD(MPI_Pready(3, send), COMM), HEARD(MPI_Pready_range(1, 0, send), COMM), HEARD(MPI_Parrived(request, 3, &flag), COMM);
    MPI_Pready(0, send), MPI_Wait(&send, IGNORE);
    HEARD(MPI_Wait(&request, IGNORE), COMM);
    MPI_Request_free(&send), MPI_Request_free(&request);

    MPI_Send(two, 2, MPI_INT, rank, 0, comm), MPI_Mprobe(rank, 0, comm, &message, IGNORE);
    HEARD(MPI_Mrecv(&one, -1, MPI_INT, &message, IGNORE), COMM), HEARD(MPI_Imrecv(&one, 1, MPI_DATATYPE_NULL, &message, &request), COMM);
    HEARD(MPI_Mrecv(&one, 1, MPI_INT, &message, IGNORE), COMM);

    HEARD(MPI_Waitall(2, (MPI_Request[]){truncated(WORLD), truncated(comm)}, (MPI_Status[2]){0}), COMM);
    MPI_Ibcast(two, 2 - rank, MPI_INT, 0, comm, &request);
    if (rank) HEARD(MPI_Waitany(1, &request, &one, IGNORE), COMM);
    else MPI_Wait(&request, IGNORE);

    request = truncated(comm), MPI_Comm_free(&comm);
    comm = heeded(WORLD), MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN), MPI_Comm_free(&comm);
    HEARD(MPI_Wait(&request, IGNORE), COMM);
}

static void windows_and_files(void) {
    MPI_Comm comm = heeded(WORLD);
    MPI_Errhandler handler;
    MPI_Request request;
    MPI_Win win;
    MPI_File file;
    HEARD(MPI_Win_create(two, -1, 1, MPI_INFO_NULL, comm, &win), COMM);
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win), MPI_Win_create_errhandler(hear_window, &handler), MPI_Win_set_errhandler(win, handler);
    MPI_Win_lock_all(0, win);
    HEARD(MPI_Rget(two, 1, MPI_INT, 1 - rank, 64, 1, MPI_INT, win, &request) || MPI_Wait(&request, IGNORE), WINDOW);
    MPI_Win_unlock_all(win), MPI_Win_free(&win);

    MPI_File_create_errhandler(hear_file, &handler), MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    HEARD(MPI_File_open(comm, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), FILES);
    MPI_File_open(comm, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file), MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
    MPI_File_iwrite_at_all(file, 8 * rank, two, 2, MPI_INT, &request);
    HEARD(MPI_Wait(&request, IGNORE), FILES);
    MPI_File_close(&file), MPI_Comm_free(&comm);
}

static void sessions(void) {
    MPI_Errhandler handler;
    MPI_Session session;
    MPI_Group group, part;
    MPI_Comm comm;
    MPI_Session_create_errhandler(hear_session, &handler);
    HEARD(MPI_Session_init(MPI_INFO_NULL, handler, NULL), SESSION);
    MPI_Session_init(MPI_INFO_NULL, handler, &session), MPI_Group_from_session_pset(session, "mpi://SELF", &group);
    HEARD(MPI_Group_incl(group, 1, &(int){5}, &part), SESSION);
    HEARD(MPI_Comm_create_from_group(group, NULL, MPI_INFO_NULL, on_comm, &comm), COMM);
    HEARD(MPI_Comm_create_from_group(MPI_GROUP_NULL, "tag", MPI_INFO_NULL, on_comm, &comm), COMM);
    HEARD(MPI_Intercomm_create_from_groups(group, 0, MPI_GROUP_NULL, 0, "tag", MPI_INFO_NULL, on_comm, &comm), COMM);
    MPI_Group_free(&group), MPI_Session_finalize(&session);
}

int main(int argc, char **argv) {
    MPI_Comm fatal, part;
    MPI_Errhandler on_self;
    MPI_Win win;
    void *value;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank), MPI_Comm_dup(WORLD, &fatal), MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (!strcmp(argv[1], "split")) MPI_Comm_split(fatal, -5, 0, &part);
    if (!strcmp(argv[1], "keyval")) MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win), MPI_Win_get_attr(win, MPI_KEYVAL_INVALID, &value, two);
    if (!strcmp(argv[1], "waitall")) MPI_Waitall(2, (MPI_Request[]){truncated(WORLD), truncated(fatal)}, (MPI_Status[2]){0});
    if (!strcmp(argv[1], "self")) MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL), MPI_Type_size(MPI_DATATYPE_NULL, two);
    if (!strcmp(argv[1], "heard")) {
        MPI_Comm_create_errhandler(hear_comm, &on_comm);
        MPI_Comm_create_errhandler(hear_self, &on_self), MPI_Comm_set_errhandler(MPI_COMM_SELF, on_self);
        HEARD(MPI_Type_size(MPI_DATATYPE_NULL, two), SELF), HEARD(MPI_Win_fence(0, MPI_WIN_NULL), SELF);
        requests(), windows_and_files(), sessions();
    }
    return MPI_Finalize();
}
