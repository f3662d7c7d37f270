/* Valgrind blames no correct program for what it receives, for padding that it sends, or for leaks. */
// test: ranks=2
// test: networks=tcp,ofi
#include "check.h"
#include <campion_pool.h>
#include <unistd.h>
#include <valgrind/memcheck.h>

#define WORLD MPI_COMM_WORLD
enum { LARGE = 1 << 14 };
typedef struct {
    char letter;
    long number;
} Padded;
static int rank, other;

static Padded *filled(int count) {
    Padded *items = malloc(count * sizeof *items);
    for (int k = 0; k < count; k++) items[k].letter = 'a' + rank, items[k].number = k;
    return items;
}

/* Dense data has no padding, so it covers bytes that had no value in what went the other way. */
static void check_dense(char *bytes, int len) {
    for (int k = 0; k < len; k += 67) CHECK_EQ(bytes[k], 5);
    free(bytes);
}

static void exchange(int count) {
    int len = count * sizeof(Padded);
    Padded *items = rank ? malloc(len) : filled(count);
    char *dense = malloc(len);
    MPI_Request request;
    if (rank == 0) {
        MPI_Send(items, len, MPI_BYTE, 1, 0, WORLD);
        /* The sender finds the receive posted and its owner away. */
        MPI_Irecv(dense, len, MPI_BYTE, 1, 0, WORLD, &request), MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
        if (count == LARGE) usleep(100000);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(items, len, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE), MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(memset(dense, 5, len), len, MPI_BYTE, 0, 0, WORLD);
    }
    for (int k = 0; k < count; k += 7) CHECK(items[k].letter == 'a' && items[k].number == k);
    check_dense(dense, len), free(items);
}

static void window(int is_dynamic) {
    enum { COUNT = 1000, LEN = COUNT * sizeof(Padded) };
    Padded *own = malloc(LEN), *items = filled(COUNT);
    MPI_Aint mine = 0, theirs;
    MPI_Win win;
    if (is_dynamic) MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win), MPI_Win_attach(win, own, LEN), MPI_Get_address(own, &mine);
    else MPI_Win_create(own, LEN, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Sendrecv(&mine, 1, MPI_AINT, other, 0, &theirs, 1, MPI_AINT, other, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Win_lock(MPI_LOCK_SHARED, other, 0, win);
    MPI_Put(items, LEN, MPI_BYTE, other, theirs, LEN, MPI_BYTE, win);
    MPI_Win_unlock(other, win), MPI_Barrier(WORLD);
    for (int k = 0; k < COUNT; k++) CHECK(own[k].letter == 'a' + other && own[k].number == k);
    MPI_Win_free(&win), free(own), free(items);
}

static void file(void) {
    Padded *items = filled(10);
    MPI_File file;
    MPI_File_open(WORLD, "items", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    CHECK_EQ(MPI_File_write_ordered(file, items, 10 * sizeof *items, MPI_BYTE, MPI_STATUS_IGNORE), 0);
    MPI_File_close(&file), free(items);
}

static void spilled_task(void) {
    Padded *items = filled(100), *taken;
    MPIX_Pool pool;
    MPI_Info info;
    MPI_Count id, size, spilled;
    int got;
    MPI_Info_create(&info), MPI_Info_set(info, "memory", "1"), MPI_Info_set(info, "spill_folder", ".");
    MPIX_Pool_create(MPI_COMM_SELF, info, &pool), MPI_Info_free(&info);
    MPIX_Pool_push(pool, 1, 0, items, 100 * sizeof *items), MPIX_Pool_take(pool, &got, &id, &taken, &size);
    MPIX_Pool_get_count(pool, MPIX_POOL_BYTES_SPILLED, &spilled);
    CHECK(got && taken[9].number == 9 && spilled == size);
    MPIX_Pool_finish(pool, NULL, 0), MPIX_Pool_take(pool, &got, &id, &taken, &size);
    MPIX_Pool_free(&pool), free(items);
}

/* Room that a message does not fill still has no value. */
static void past_the_message(void) {
    char *bytes = malloc(16 * LARGE + 1);
    if (rank == 0) MPI_Send(memset(bytes, 5, 16 * LARGE), 16 * LARGE, MPI_BYTE, 1, 0, WORLD);
    else MPI_Recv(bytes, 16 * LARGE + 1, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    unsigned char unknown_bits[2] = {0};
    CHECK_EQ(VALGRIND_GET_VBITS(bytes + 16 * LARGE - 1, unknown_bits, 2), 1);
    CHECK(unknown_bits[0] == 0 && unknown_bits[1] == 0xff);
    free(bytes);
}

int main(int argc, char **argv) {
    if (!RUNNING_ON_VALGRIND) execlp("valgrind", "valgrind", "-q", "--leak-check=full", "--read-inline-info=no", "--error-exitcode=9", argv[0], NULL), FAIL("install valgrind");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank), other = 1 - rank;
    for (int count = 1; count <= LARGE; count *= 4) exchange(count);
    window(0), window(1), file(), spilled_task(), past_the_message();
    return MPI_Finalize();
}
