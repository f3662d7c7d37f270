/* Striping, on a mock of Lustre's client that follows llite/file.c, lov/lov_pack.c and lod/lod_lov.c. */
// test: ranks=1,5
// test: ranks=5 args=pool
// test: ranks=2 args=refused expect="Lustre refuses the striping hints"
#define _GNU_SOURCE
#include "check.h"
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { TARGETS = 6, GRAIN = 65536, DEFAULT_UNIT = 1 << 20, V1 = 0x0BD10BD0, V3 = 0x0BD30BD0 };

struct head { uint32_t magic, pattern, object[4], size; uint16_t count, offset; };
struct stripe { uint32_t object[4], generation, target; };

static int rank, size, has_pool, data_fd = -1, writes;
static long unit, factor, only_target, first_byte, end_byte;

/* The metadata server's record of the file "data" is a file of its own, which can be made only once. */
static int make_layout(struct head wanted) {
    int record = syscall(SYS_openat, AT_FDCWD, "layout", O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (record < 0) return -1;
    if (!wanted.size) wanted.size = DEFAULT_UNIT;
    wanted.count = wanted.count > TARGETS ? TARGETS : wanted.count ? wanted.count : 1;
    if (wanted.offset == 0xffff) wanted.offset = 5;
    CHECK_EQ(write(record, &wanted, sizeof wanted), sizeof wanted);
    return close(record);
}

/* Opening for writing gives a file the default layout, unless that is delayed. */
int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int fd = syscall(SYS_openat, AT_FDCWD, path, flags, va_arg(rest, int)), delay = O_NOCTTY | FASYNC;
    va_end(rest);
    if (fd < 0 || strcmp(basename(path), "data")) return fd;
    if (flags & O_ACCMODE && (flags & delay) != delay) make_layout((struct head){.offset = 0xffff});
    return data_fd = fd;
}

int fstatfs(int fd, struct statfs *about) {
    int result = syscall(SYS_fstatfs, fd, about);
    if (fd == data_fd) about->f_type = 0x0BD00BD0;
    return result;
}

static int get_stripe(struct head *user) {
    struct head found;
    FILE *record = fopen("layout", "r");
    if (!record) return errno = ENODATA, -1;
    CHECK_EQ(fread(&found, sizeof found, 1, record), 1);
    fclose(record);
    CHECK_EQ(user->magic, V1);
    if (user->count < found.count) return errno = EOVERFLOW, -1;
    struct stripe *stripes = (void *)((char *)(user + 1) + 16 * has_pool);
    memset(user + 1, 0, 16 * has_pool);
    for (int k = 0; k < found.count; k++) stripes[k] = (struct stripe){.target = (found.offset + k) % TARGETS};
    /* Where the offset was given, the layout's generation comes back. */
    *user = (struct head){has_pool ? V3 : V1, 1, {0}, found.size, found.count, 77};
    return 0;
}

int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    struct head *user = va_arg(rest, void *);
    va_end(rest);
    if (fd == data_fd && request == _IOW('f', 155, long)) return get_stripe(user);
    if (fd != data_fd || request != _IOW('f', 154, long)) return syscall(SYS_ioctl, fd, request, user);
    if (user->magic != V1 || user->pattern > 1 || user->size % GRAIN) return errno = EINVAL, -1;
    if (user->offset != 0xffff && user->offset >= TARGETS) return errno = EINVAL, -1;
    return make_layout(*user) ? -1 : (user->count = 0);
}

/* Each write is of one whole stripe, but for the ends of the data, and a rank keeps to one target if it can. */
ssize_t pwrite(int fd, const void *bytes, size_t len, off_t offset) {
    if (fd == data_fd && unit) {
        CHECK_EQ(access("layout", F_OK), 0);
        long end = offset + len;
        CHECK(offset / unit == (end - 1) / unit);
        CHECK((offset % unit == 0 || offset == first_byte) && (end % unit == 0 || end == end_byte));
        if (!writes++) only_target = offset / unit % factor;
        if (factor <= size) CHECK_EQ(offset / unit % factor, only_target);
    }
    return syscall(SYS_pwrite64, fd, bytes, len, offset);
}

static MPI_Info hints_of(const char *unit, const char *factor, const char *start) {
    MPI_Info hints;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "striping_unit", unit), MPI_Info_set(hints, "striping_factor", factor);
    MPI_Info_set(hints, "start_iodevice", start);
    return hints;
}

static MPI_File open_data(int is_new, MPI_Info hints) {
    MPI_File file;
    if (is_new && rank == 0) unlink("data"), unlink("layout");
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_open(MPI_COMM_WORLD, "lustre:data", MPI_MODE_CREATE | MPI_MODE_RDWR | is_new * MPI_MODE_EXCL, hints, &file);
    MPI_Info_free(&hints);
    return file;
}

static void check_reported(MPI_File file, long unit, long factor, long start) {
    MPI_Info used;
    MPI_File_get_info(file, &used);
    for (int k = 0; k < 3; k++) {
        char value[32];
        int length = sizeof value, found;
        MPI_Info_get_string(used, (char *[]){"striping_unit", "striping_factor", "start_iodevice"}[k], &length, value, &found);
        CHECK_EQ(found ? atol(value) : -1, ((long[]){unit, factor, start})[k]);
    }
    MPI_Info_free(&used);
}

/* Each rank has `count` runs, which alternate with the others' and start off any stripe's edge. */
static void write_together(MPI_File file, int count, int run) {
    MPI_Datatype runs;
    char *mine = malloc(count * run), *back = malloc(count * run);
    int all_writes;
    writes = 0, first_byte = unit + 1000, end_byte = first_byte + (long)size * count * run;
    for (int k = 0; k < count * run; k++) mine[k] = k % 251 + rank;
    MPI_Type_vector(count, run, size * run, MPI_BYTE, &runs), MPI_Type_commit(&runs);
    MPI_File_set_view(file, first_byte + rank * run, MPI_BYTE, runs, "native", MPI_INFO_NULL);
    MPI_File_write_at_all(file, 0, mine, count * run, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_Allreduce(&writes, &all_writes, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(all_writes, (end_byte - 1) / unit);
    for (int together = 0; together < 2; together++) {
        memset(back, 0, count * run);
        (together ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, back, count * run, MPI_BYTE, MPI_STATUS_IGNORE);
        CHECK(!memcmp(mine, back, count * run));
    }
    MPI_Type_free(&runs), free(mine), free(back);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    has_pool = argc > 1 && !strcmp(argv[1], "pool");
    if (argc > 1 && !has_pool) {
        MPI_File file = open_data(1, hints_of("65536", "2", "99"));
        check_reported(file, DEFAULT_UNIT, 1, 5);
        return MPI_File_close(&file), MPI_Finalize();
    }

    struct { char *unit, *factor, *start; long wanted[3]; } cases[] = {
        {"131072", "2", "3", {2 * GRAIN, 2, 3}},
        {" 150000", "-1", "0", {3 * GRAIN, TARGETS, 0}},
        {"1", "100000", "-1", {GRAIN, TARGETS, 5}},
        {"large", "0", "", {DEFAULT_UNIT, 1, 5}},
    };
    for (int k = 0; k < 4; k++) {
        long *wanted = cases[k].wanted;
        MPI_File file = open_data(1, hints_of(cases[k].unit, cases[k].factor, cases[k].start));
        check_reported(file, wanted[0], wanted[1], wanted[2]);
        unit = wanted[0], factor = wanted[1];
        if (size > 1) write_together(file, 600, 500), write_together(file, 8, 50000), write_together(file, 1, unit - 9);

        /* A file keeps its layout, whatever is asked for later. */
        MPI_Info later = hints_of("4194304", "4", "1");
        MPI_File_set_info(file, later);
        check_reported(file, wanted[0], wanted[1], wanted[2]);
        MPI_File_close(&file);
        file = open_data(0, later);
        check_reported(file, wanted[0], wanted[1], wanted[2]);
        MPI_File_close(&file);
    }

    /* Other file systems have no striping to report. */
    MPI_File file;
    MPI_Info hints = hints_of("65536", "2", "0");
    data_fd = -1;
    MPI_File_open(MPI_COMM_WORLD, "plain", MPI_MODE_CREATE | MPI_MODE_WRONLY, hints, &file);
    check_reported(file, -1, -1, -1);
    MPI_File_close(&file), MPI_Info_free(&hints);
    return MPI_Finalize();
}
