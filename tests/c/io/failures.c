// test: ranks=3 abi=both
/* Bad arguments, a full disk and a size limit, on every rank that should know. */
#include "check.h"
#include <signal.h>
#include <sys/resource.h>

#define WORLD MPI_COMM_WORLD
#define NONE MPI_INFO_NULL
#define IGNORE MPI_STATUS_IGNORE

static int rank, size, heard;
static int data[1000];

static void listen_in(MPI_File *file, int *code, ...) { heard++; }

static void opening(void) {
    MPI_File file;
    int create = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY;
    CHECK_ERROR(MPI_File_open(WORLD, "absent", MPI_MODE_RDONLY, NONE, &file), MPI_ERR_NO_SUCH_FILE, "absent");
    CHECK(file == MPI_FILE_NULL);
    CHECK_ERROR(MPI_File_delete("absent", NONE), MPI_ERR_NO_SUCH_FILE, "absent");
    CHECK_ERROR(MPI_File_open(WORLD, ".", MPI_MODE_RDONLY, NONE, &file), MPI_ERR_BAD_FILE, "directory");
    CHECK_ERROR(MPI_File_open(WORLD, "x", MPI_MODE_CREATE, NONE, &file), MPI_ERR_AMODE, "exactly one");
    CHECK_ERROR(MPI_File_open(WORLD, "x", rank ? create : MPI_MODE_RDWR, NONE, &file), MPI_ERR_NOT_SAME, "amode");
    CHECK_EQ(MPI_File_open(WORLD, "x", create, NONE, &file), 0);
    CHECK_ERROR(MPI_File_read(file, data, 1, MPI_INT, IGNORE), MPI_ERR_ACCESS, "MPI_MODE_WRONLY");
    MPI_File_close(&file);
    CHECK_ERROR(MPI_File_open(WORLD, "x", create, NONE, &file), MPI_ERR_FILE_EXISTS, "x");
    CHECK_ERROR(MPI_File_open(WORLD, rank == 2 ? "y" : "x", MPI_MODE_RDONLY, NONE, &file), MPI_ERR_NO_SUCH_FILE, "/y");
    CHECK_ERROR(MPI_File_sync(file), MPI_ERR_FILE, "MPI_FILE_NULL");
}

static void arguments(void) {
    MPI_File file;
    MPI_Datatype backwards;
    MPI_File_open(WORLD, "x", MPI_MODE_RDONLY, NONE, &file);
    MPI_Type_vector(2, 1, -1, MPI_INT, &backwards);
    MPI_Type_commit(&backwards);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, rank ? MPI_INT : backwards, "native", NONE), MPI_ERR_IO, "-4");
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", NONE);
    CHECK_ERROR(MPI_File_write(file, data, 1, MPI_INT, IGNORE), MPI_ERR_READ_ONLY, "MPI_MODE_RDONLY");
    CHECK_ERROR(MPI_File_read(file, data, 3, MPI_SHORT, IGNORE), MPI_ERR_IO, "whole number of etypes");
    CHECK_ERROR(MPI_File_read_at(file, -1, data, 1, MPI_INT, IGNORE), MPI_ERR_ARG, "offset is -1");
    CHECK_ERROR(MPI_File_read_at(file, 1LL << 62, data, 1, MPI_INT, IGNORE), MPI_ERR_ARG, "largest possible");
    CHECK_ERROR(MPI_File_seek(file, -1, MPI_SEEK_END), MPI_ERR_ARG, "offset is -1");
    CHECK_ERROR(MPI_File_read_all_end(file, data, IGNORE), MPI_ERR_IO, "no split access");

    MPI_Errhandler handler, found;
    MPI_File_create_errhandler(listen_in, &handler);
    MPI_File_set_errhandler(file, handler);
    MPI_File_get_errhandler(file, &found);
    MPI_File_seek(file, 0, 12345);
    MPI_File_call_errhandler(file, MPI_ERR_IO);
    CHECK(found == handler && heard == 2);
    MPI_File_close(&file);
}

/* The others' calls must not meet that rank's next one. */
static void bad_on_one_rank(int bad) {
    MPI_File file;
    MPI_Request request;
    int got[6], mine = 10 + rank, is_bad = rank == bad, class;
    MPI_File_open(WORLD, "partly", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, NONE, &file);
    CHECK_ERROR(MPI_File_set_size(file, is_bad ? -1 : 24), MPI_ERR_NOT_SAME, "size");
    CHECK_ERROR(MPI_File_preallocate(file, -1), MPI_ERR_ARG, "size is -1");
    CHECK_ERROR(MPI_File_set_view(file, is_bad ? -4 : 0, MPI_INT, MPI_INT, "native", NONE), MPI_ERR_ARG, "disp is -4");
    MPI_File_set_size(file, 24), MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", NONE);
#define ONLY_BAD_GETS(expected, call) MPI_Error_class(call, &class); CHECK_EQ(class, is_bad ? expected : MPI_SUCCESS)
    ONLY_BAD_GETS(MPI_ERR_ARG, MPI_File_write_at_all(file, is_bad ? -1 : 3 + rank, &mine, 1, MPI_INT, IGNORE));
    ONLY_BAD_GETS(MPI_ERR_COUNT, MPI_File_write_ordered(file, &mine, is_bad ? -1 : 1, MPI_INT, IGNORE));
    ONLY_BAD_GETS(MPI_ERR_IO, MPI_File_read_all(file, got, 1, is_bad ? MPI_SHORT : MPI_INT, IGNORE));
    ONLY_BAD_GETS(MPI_ERR_TYPE, MPI_File_iread_all(file, got, 1, is_bad ? MPI_DATATYPE_NULL : MPI_INT, &request));
    CHECK_EQ(MPI_Wait(&request, IGNORE), MPI_SUCCESS);
    CHECK_EQ(MPI_File_sync(file), MPI_SUCCESS);
    CHECK_EQ(MPI_File_read_at_all(file, 0, got, 6, MPI_INT, IGNORE), MPI_SUCCESS);
    for (int k = 0; k < 3; k++) {
        CHECK_EQ(got[k], k == 2 ? 0 : 10 + k + (k >= bad));
        CHECK_EQ(got[3 + k], k == bad ? 0 : 10 + k);
    }
    CHECK_EQ(MPI_File_close(&file), MPI_SUCCESS);
}

/* The ranks' ints alternate, and rank 0 writes for all of them. */
static MPI_File open_interleaved(const char *name) {
    MPI_File file;
    MPI_Info info;
    MPI_Datatype filetype;
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_nodes", "1");
    MPI_Type_create_resized(MPI_INT, 0, 4 * size, &filetype);
    MPI_Type_commit(&filetype);
    CHECK_EQ(MPI_File_open(WORLD, name, MPI_MODE_CREATE | MPI_MODE_WRONLY, info, &file), 0);
    MPI_File_set_view(file, 4 * rank, MPI_INT, filetype, "native", NONE);
    return file;
}

static void check_count(MPI_Status *status, int expected) {
    int count;
    MPI_Get_count(status, MPI_INT, &count);
    CHECK_EQ(count, expected);
}

static void no_room(void) {
    MPI_Status status;
    MPI_Request request;
    MPI_File file = open_interleaved("/dev/full");
    CHECK_ERROR(MPI_File_write_all(file, data, 1000, MPI_INT, &status), MPI_ERR_NO_SPACE, "/dev/full");
    check_count(&status, 0);
    CHECK_ERROR(MPI_File_write(file, data, 1000, MPI_INT, &status), MPI_ERR_NO_SPACE, "/dev/full");
    MPI_File_iwrite_all(file, data, 1000, MPI_INT, &request);
    CHECK_ERROR(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE, "/dev/full");
    MPI_File_close(&file);

    /* There is room for 301 ints, so rank 0 stores one more than the others. */
    file = open_interleaved("limited");
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4 * 301, before.rlim_max});
    CHECK_ERROR(MPI_File_write_at_all(file, 0, data, 1000, MPI_INT, &status), MPI_ERR_IO, "too large");
    check_count(&status, 100 + (rank == 0));
    CHECK_ERROR(MPI_File_write_at(file, 0, data, 1000, MPI_INT, &status), MPI_ERR_IO, "too large");
    check_count(&status, 100 + (rank == 0));
    setrlimit(RLIMIT_FSIZE, &before);
    MPI_File_close(&file);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    opening();
    arguments();
    bad_on_one_rank(0), bad_on_one_rank(2);
    no_room();
    return MPI_Finalize();
}
