/* A strided write leaves its holes to whoever else writes them. */
// test: ranks=1,2 args=local
// test: ranks=2 args=nfs
#define _GNU_SOURCE
#include "check.h"
#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { TILES = 300, LONGEST = 3000 };
static int rank, size, is_nfs, bypasses, other = -1, run, tile;
static char mine[TILES * LONGEST], theirs[LONGEST], all[3 * TILES * LONGEST];

int fstatfs(int fd, struct statfs *about) {
    int result = syscall(SYS_fstatfs, fd, about);
    if (is_nfs) about->f_type = NFS_SUPER_MAGIC;
    return result;
}

/* Only NFS takes direct transfers that are not aligned, so here they are just counted. */
int fcntl(int fd, int command, ...) {
    va_list rest;
    va_start(rest, command);
    long argument = va_arg(rest, long);
    va_end(rest);
    if (command == F_SETFL && argument & O_DIRECT) return bypasses++, 0;
    return syscall(SYS_fcntl, fd, command, argument);
}

/* Another program fills the holes at the worst moment: just before the library's first write. */
ssize_t pwrite(int fd, const void *bytes, size_t len, off_t offset) {
    for (int k = 0; other >= 0 && k < TILES; k++) CHECK_EQ(syscall(SYS_pwrite64, other, theirs, run, k * tile + size * run), run);
    if (other >= 0) close(other), other = -1;
    return syscall(SYS_pwrite64, fd, bytes, len, offset);
}

/* Each tile has a run for each rank, and then a hole as long. */
static void write_around_holes(int together, int atomic) {
    MPI_File file;
    MPI_Info hints;
    MPI_Datatype block, filetype;
    MPI_Status status;
    int count;
    tile = (size + 1) * run, bypasses = 0;
    MPI_Type_contiguous(run, MPI_BYTE, &block), MPI_Type_create_resized(block, 0, tile, &filetype), MPI_Type_commit(&filetype);
    MPI_Info_create(&hints), MPI_Info_set(hints, "cb_nodes", "1");
    MPI_File_open(MPI_COMM_WORLD, "tiles", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, hints, &file);
    CHECK_EQ(bypasses > 0, is_nfs);
    MPI_File_set_view(file, rank * run, MPI_BYTE, filetype, "native", MPI_INFO_NULL);
    MPI_File_set_atomicity(file, atomic);
    for (int k = 0; k < TILES * run; k++) mine[k] = 1 + (k + rank) % 100;
    if (rank == 0) other = open("tiles", O_WRONLY);
    (together ? MPI_File_write_all : MPI_File_write)(file, mine, TILES * run, MPI_BYTE, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    CHECK(count == TILES * run && other < 0);
    MPI_Barrier(MPI_COMM_WORLD);

    FILE *written = fopen("tiles", "r");
    CHECK_EQ(fread(all, 1, sizeof all, written), TILES * tile);
    fclose(written);
    for (int k = 0; k < TILES * tile; k++) {
        int owner = k % tile / run;
        CHECK_EQ(all[k], owner == size ? 111 : 1 + (k / tile * run + k % run + owner) % 100);
    }
    MPI_File_close(&file);
    MPI_Info_free(&hints), MPI_Type_free(&block), MPI_Type_free(&filetype);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    is_nfs = !strcmp(argv[1], "nfs");
    memset(theirs, 111, sizeof theirs);
    for (int k = 0; k < 4; k++) {
        run = (int[]){1, 24, 650, LONGEST}[k];
        write_around_holes(0, 0), write_around_holes(1, 0), write_around_holes(0, 1);
    }
    return MPI_Finalize();
}
