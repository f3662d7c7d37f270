/* The shared pointer as it is kept across hosts. However the job ends, no file of its own stays. */
// test: ranks=3 args=abort status=7
// test: ranks=3 args=kill status=nonzero reject="far_pointer.c"
// test: ranks=1,3 args=close
#define _GNU_SOURCE
#include "check.h"
#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static int refusals;

/* Leaves the ranks with no memory in common for the pointer. */
int memfd_create(const char *name, unsigned flags) {
    if (!strstr(name, "pointer")) return syscall(SYS_memfd_create, name, flags);
    refusals++, errno = ENOSYS;
    return -1;
}

static void check_position(MPI_File file, int expected) {
    MPI_Offset position;
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(MPI_File_get_position_shared(file, &position), 0);
    CHECK_EQ(position, expected);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int rank, size;
    glob_t found;
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);

    /* In a folder that takes no new file, only the pointer is missed. */
    CHECK_EQ(MPI_File_open(MPI_COMM_WORLD, "/proc/version", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), 0);
    CHECK_EQ(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL), 0);
    CHECK_ERROR(MPI_File_read_shared(file, &size, 1, MPI_BYTE, MPI_STATUS_IGNORE), MPI_ERR_NO_SUCH_FILE, "writable folder");
    MPI_File_close(&file);

    CHECK_EQ(MPI_File_open(MPI_COMM_WORLD, "log", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file), 0);
    CHECK_EQ(refusals, rank ? 0 : 2);
    CHECK_EQ(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), 0);
    check_position(file, size * sizeof rank);
    CHECK_EQ(glob(".campion*", 0, NULL, &found), GLOB_NOMATCH);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    check_position(file, 0);
    if (rank == 0 && !strcmp(argv[1], "abort")) MPI_Abort(MPI_COMM_WORLD, 7);
    if (rank == 0 && !strcmp(argv[1], "kill")) raise(SIGKILL);
    MPI_File_close(&file);
    return MPI_Finalize();
}
