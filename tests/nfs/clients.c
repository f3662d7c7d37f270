/* Two ranks use one folder through the caches of two NFS clients. The first argument is the rank's own mount, and
   the others name the checks to make. */
#define _GNU_SOURCE
#include "../c/check.h"
#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, CREATE = MPI_MODE_CREATE | MPI_MODE_RDWR };
static int rank;
static const char *check;

/* Ranks on two hosts have no memory in common for the shared pointer. */
int memfd_create(const char *name, unsigned flags) {
    return strstr(name, "pointer") ? (errno = ENOSYS, -1) : syscall(SYS_memfd_create, name, flags);
}

static MPI_File open_on(MPI_Comm comm, int mode) {
    MPI_File file;
    MPI_File_open(comm, check, mode, MPI_INFO_NULL, &file);
    return file;
}

static void put(MPI_File file, MPI_Offset offset, int value) {
    MPI_File_write_at(file, offset, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
}

static int get(MPI_File file, MPI_Offset offset) {
    int value = -1;
    MPI_File_read_at(file, offset, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
    return value;
}

static MPI_Offset size_of(MPI_File file) {
    MPI_Offset size;
    MPI_File_get_size(file, &size);
    return size;
}

static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }
static void settle(MPI_File file) { MPI_File_sync(file), barrier(), MPI_File_sync(file); }

/* Each rank has seen the page before either writes its own ints of it. */
static void share_page(MPI_Comm comm) {
    MPI_File file = open_on(comm, CREATE);
    if (rank == 0) put(file, PAGE, 0);
    MPI_File_close(&file), barrier();
    file = open_on(comm, CREATE);
    CHECK_EQ(get(file, 0), 0);
    barrier();
    for (int k = rank; k < 8; k += 2) put(file, 4 * k, 100 + k);
    barrier(), MPI_File_close(&file), barrier();
    file = open_on(comm, MPI_MODE_RDONLY);
    for (int k = 0; k < 8; k++) CHECK_EQ(get(file, 4 * k), 100 + k);
    MPI_File_close(&file);
}

static void page(void) { share_page(MPI_COMM_WORLD); }
static void handles(void) { share_page(MPI_COMM_SELF); }

static void stale(void) {
    MPI_File file = open_on(MPI_COMM_WORLD, CREATE);
    for (int round = 1; round < 5; round++) {
        if (rank == round % 2) put(file, 0, round), put(file, round * PAGE, round);
        settle(file);
        CHECK_EQ(get(file, 0), round);
        CHECK_EQ(size_of(file), round * PAGE + 4);
        barrier();
    }
    MPI_File_close(&file);
}

/* Rank 0 resizes the file, and has not seen it grow. */
static void resize(void) {
    struct stat about;
    MPI_File file = open_on(MPI_COMM_WORLD, CREATE);
    if (rank == 1) put(file, 0, 7);
    settle(file), MPI_File_set_size(file, 0);
    CHECK_EQ(size_of(file), 0);
    barrier();
    if (rank == 1) put(file, 3 * PAGE, 8);
    settle(file), MPI_File_preallocate(file, 3 << 20), settle(file);
    CHECK(size_of(file) == 3 << 20 && get(file, 3 * PAGE) == 8 && get(file, 0) == 0);
    MPI_File_close(&file);
    CHECK(rank > 0 || (!stat(check, &about) && about.st_blocks * 512 >= 3 << 20));
}

/* Rank 1 has looked the name up before rank 0 gives it a new meaning. */
static void names(void) {
    MPI_File file;
    for (int round = 0; round < 3; round++) {
        if (rank == 1) CHECK_EQ(access(check, F_OK), round ? 0 : -1);
        barrier();
        if (rank == 0 && round) CHECK_EQ(rename(check, round == 1 ? "older" : "old"), 0);
        if (rank == 0) file = open_on(MPI_COMM_SELF, CREATE), put(file, 0, round), MPI_File_close(&file);
        barrier();
        file = open_on(MPI_COMM_WORLD, MPI_MODE_RDONLY);
        CHECK_EQ(get(file, 0), round);
        MPI_File_close(&file);
    }
}

static void collective(void) {
    enum { COUNT = 30000 };
    static int mine[COUNT], all[2 * COUNT];
    MPI_Datatype alternate;
    MPI_File file = open_on(MPI_COMM_WORLD, CREATE);
    MPI_Type_create_resized(MPI_INT, 0, 8, &alternate), MPI_Type_commit(&alternate);
    for (int round = 0; round < 2; round++) {
        for (int k = 0; k < COUNT; k++) mine[k] = 2 * k + rank + round;
        MPI_File_set_view(file, 12 + 4 * rank, MPI_INT, alternate, "native", MPI_INFO_NULL);
        MPI_File_write_all(file, mine, COUNT, MPI_INT, MPI_STATUS_IGNORE);
        settle(file);
        MPI_File_set_view(file, 12, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
        MPI_File_read_all(file, all, 2 * COUNT, MPI_INT, MPI_STATUS_IGNORE);
        for (int k = 0; k < 2 * COUNT; k++) CHECK_EQ(all[k], k + round);
    }
    MPI_File_close(&file), MPI_Type_free(&alternate);
}

static void pointer(void) {
    enum { EACH = 12 };
    int next[2] = {0, 1};
    MPI_File file = open_on(MPI_COMM_WORLD, CREATE);
    for (int k = rank; k < 2 * EACH; k += 2) MPI_File_write_shared(file, &k, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    settle(file);
    for (int k = 0; k < 2 * EACH; k++) {
        int value = get(file, 4 * k);
        CHECK_EQ(value, next[value & 1]);
        next[value & 1] += 2;
    }
    CHECK(get(file, 8 * EACH) == 0 && get(file, 8 * EACH + 4) == 1 && size_of(file) == 8 * EACH + 8);
    MPI_File_close(&file);
}

/* Each access is several calls, and a read sees all of one write or all of another. */
static void atomic(void) {
    enum { RUNS = 4 };
    int values[RUNS];
    MPI_Datatype spread;
    MPI_File file = open_on(MPI_COMM_WORLD, CREATE);
    MPI_Type_create_resized(MPI_INT, 0, 3 * PAGE, &spread), MPI_Type_commit(&spread);
    MPI_File_set_view(file, 0, MPI_INT, spread, "native", MPI_INFO_NULL);
    MPI_File_set_atomicity(file, 1);
    for (int round = 0; round < 5; round++) {
        for (int k = 0; k < RUNS; k++) values[k] = 2 * round + rank;
        MPI_File_write_at(file, 0, values, RUNS, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 0, values, RUNS, MPI_INT, MPI_STATUS_IGNORE);
        for (int k = 0; k < RUNS; k++) CHECK(values[k] == values[0] && values[0] / 2 == round);
        barrier();
    }
    MPI_File_close(&file), MPI_Type_free(&spread);
}

/* On a mount whose locks stay within the host, what needs them is refused. */
static void nolock(void) {
    MPI_File file = open_on(MPI_COMM_WORLD, CREATE);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_File_set_atomicity(file, 1), MPI_ERR_IO, "do not reach other hosts");
    CHECK_ERROR(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_IO, "nolock");
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
#define NAMED(function) {#function, function}
    struct { const char *name; void (*run)(void); } checks[] = {
        NAMED(page), NAMED(handles), NAMED(stale), NAMED(resize), NAMED(names),
        NAMED(collective), NAMED(pointer), NAMED(atomic), NAMED(nolock), {0},
    };
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    CHECK_EQ(chdir(argv[1]), 0);
    for (int arg = 2, k; arg < argc; arg++) {
        for (k = 0, check = argv[arg]; strcmp(checks[k].name, check); k++) CHECK(checks[k + 1].name);
        checks[k].run(), barrier();
        if (rank == 0) printf("ok: %s\n", check);
    }
    return MPI_Finalize();
}
