/* Check mode on buffers: each mistake is found, whenever the data arrives, and their correct twins are not. */
// test: args=none ranks=2,3 flags=--check reject="[buffer-" cflags=-g
// test: args=none flags=--check reject="[buffer-" networks=tcp cflags=-g
// test: args=mistakes flags=--check status=1 cflags=-g expect="MPI_Irecv from rank 1 at checked_buffers.c:28 was changed" expect="MPI_Recv_init from rank 1 at checked_buffers.c:34 was changed" expect="MPI_Isend to rank 1 at checked_buffers.c:41 was changed" expect="MPI_Iallreduce at checked_buffers.c:46 was changed" expect="two buffers of MPI_Sendrecv overlap" expect="two buffers of MPI_Allreduce overlap" expect="MPI_Send to rank 1 overlaps that of MPI_Irecv from rank 1" expect="the datatype of MPI_Recv from rank 1 overlaps itself"
// test: args=sizes flags=--check status=1 cflags=-g expect="9 of MPI_INT, which span 36 bytes, but `local` has 32" expect="but `global` has 24 from there on" expect="80 bytes, but the block from malloc has 40" expect="2 of MPI_INT, but `real` holds double" expect="3 of MPI_INT in memory that has been freed" expect="which span 68 bytes, but `local` has 32"
// test: args=unmapped flags=--check status=1 cflags=-g expect="reach memory that is not mapped" expect="refused and went on"
#include "check.h"
#include <sys/mman.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, size, global[8], is_wrong;
static MPI_Request request;

static void await_arrival(void) {
    /* Rank 1 is in the barrier only once its synchronous send has been received. */
    MPI_Barrier(WORLD);
}

static void changes(void) {
    int value = 7, sum = 0, sent = 40 + rank;
    if (rank == 1) MPI_Ssend(&sent, 1, MPI_INT, 0, 0, WORLD);
    if (rank != 0) await_arrival(), MPI_Barrier(WORLD);
    if (rank == 1) MPI_Send(&sent, 1, MPI_INT, 0, 0, WORLD), MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    if (rank != 0) await_arrival();
    if (rank == 0) {
        MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &request);
        await_arrival();
        if (is_wrong) value = 41;
        MPI_Wait(&request, IGNORE);
        CHECK_EQ(value, 41);

        MPI_Recv_init(&value, 1, MPI_INT, 1, 0, WORLD, &request);
        MPI_Start(&request);
        if (is_wrong) value++;
        MPI_Barrier(WORLD);
        MPI_Wait(&request, IGNORE);
        MPI_Request_free(&request);

        MPI_Isend(&sent, 1, MPI_INT, 1, 0, WORLD, &request);
        await_arrival();
        if (is_wrong) sent++;
        MPI_Wait(&request, IGNORE);
    }
    MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    if (is_wrong) sum--;
    MPI_Wait(&request, IGNORE);
    CHECK_EQ(sum, size * (size - 1) / 2);
}

static void overlaps(void) {
    int cells[8] = {0}, other = rank ^ 1, apart = is_wrong ? 1 : 2;
    MPI_Datatype twice;
    if (other == size) other = MPI_PROC_NULL;
    MPI_Sendrecv(cells, 2, MPI_INT, other, 0, cells + apart, 2, MPI_INT, other, 0, WORLD, IGNORE);
    MPI_Allreduce(cells, cells + apart, 2, MPI_INT, MPI_SUM, WORLD);

    MPI_Irecv(cells, 2, MPI_INT, other, 0, WORLD, &request);
    MPI_Send(cells + apart, 2, MPI_INT, other, 0, WORLD);
    MPI_Wait(&request, IGNORE);

    MPI_Type_vector(3, 2, apart, MPI_INT, &twice);
    MPI_Type_commit(&twice);
    MPI_Isend(global, 6, MPI_INT, other, 0, WORLD, &request);
    MPI_Recv(cells, 1, twice, other, 0, WORLD, IGNORE);
    MPI_Wait(&request, IGNORE);
    MPI_Type_free(&twice);
}

/* Data still reaches the program's buffer, by every way in which a receive can end. */
static void deliveries(void) {
    enum { N = 12 };
    int matrix[N][N], row[N], flag = 0, late = 0, early = 0;
    MPI_Request columns[N];
    MPI_Datatype column;
    MPI_Type_vector(N, 1, N, MPI_INT, &column);
    MPI_Type_commit(&column);
    memset(matrix, -1, sizeof matrix);
    for (int j = 0; j < N; j++) MPI_Irecv(&matrix[0][j], 1, column, rank, j, WORLD, columns + j);
    for (int j = 0; j < N; j++) {
        for (int i = 0; i < N; i++) row[i] = 100 * i + j;
        MPI_Send(row, j, MPI_INT, rank, j, WORLD);
    }
    while (!flag) MPI_Request_get_status(columns[5], &flag, IGNORE);
    CHECK_EQ(matrix[4][5]++, 405);
    MPI_Waitall(N, columns, MPI_STATUSES_IGNORE);
    CHECK_EQ(--matrix[4][5], 405);
    for (int i = 0; i < N * N; i++) CHECK_EQ(matrix[i / N][i % N], i / N < i % N ? 100 * (i / N) + i % N : -1);
    MPI_Type_free(&column);

    MPI_Irecv(&late, 1, MPI_INT, rank, 0, WORLD, columns);
    MPI_Irecv(&early, 1, MPI_INT, rank, 1, WORLD, columns + 1);
    MPI_Ssend(&size, 1, MPI_INT, rank, 1, WORLD);
    MPI_Request_free(columns), MPI_Request_free(columns + 1);
    MPI_Ssend(&size, 1, MPI_INT, rank, 0, WORLD);
    CHECK(late == size && early == size);

    MPI_Reduce_scatter_block_init(MPI_IN_PLACE, row, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    for (int round = 1; round < 3; round++) {
        for (int i = 0; i < size; i++) row[i] = round * (i + 1);
        MPI_Start(&request);
        MPI_Wait(&request, IGNORE);
        CHECK_EQ(row[0], round * size * (rank + 1));
    }
    MPI_Request_free(&request);
}

/* One datatype may span several objects, and any object may be sent as bytes. */
static void scattered_objects(void) {
    int one = 1, two = 2, *three = calloc(1, sizeof *three), lengths[] = {1, 1, 1}, got[3];
    double real = 1;
    MPI_Aint places[3];
    MPI_Datatype all;
    MPI_Get_address(&one, places), MPI_Get_address(&two, places + 1), MPI_Get_address(three, places + 2);
    MPI_Type_create_hindexed(3, lengths, places, MPI_INT, &all);
    MPI_Type_commit(&all);
    MPI_Sendrecv(MPI_BOTTOM, 1, all, 0, 0, got, 3, MPI_INT, 0, 0, MPI_COMM_SELF, IGNORE);
    CHECK(got[0] == 1 && got[1] == 2 && got[2] == 0);
    MPI_Bcast(&real, sizeof real, MPI_BYTE, 0, WORLD);
    MPI_Send(three, 1000, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Type_free(&all);
    free(three);
}

/* The message is short, so nothing is overwritten. */
static void receive(void *buffer, int count, MPI_Datatype type) {
    MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, buffer, count, type, 0, 0, MPI_COMM_SELF, IGNORE);
}

static void sizes(void) {
    int local[8], *block = malloc(10 * sizeof *block), *volatile gone = malloc(700);
    double real[2];
    MPI_Datatype sparse;
    MPI_Type_vector(2, 1, is_wrong ? 16 : 7, MPI_INT, &sparse);
    MPI_Type_commit(&sparse);
    receive(local, 8 + is_wrong, MPI_INT);
    receive(local, 1, sparse);
    receive(global + 2, 6 + is_wrong, MPI_INT);
    receive(block, 10 << is_wrong, MPI_INT);
    receive(real, 2, is_wrong ? MPI_INT : MPI_DOUBLE);
    if (is_wrong) free(gone);
    receive(gone, 3, MPI_INT);
    if (!is_wrong) free(gone);
    MPI_Type_free(&sparse);
    free(block);
}

static void unmapped(void) {
    char *pages = mmap(NULL, 2 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + (1 << 20), 1 << 20, PROT_NONE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Isend(pages, 2 << 20, MPI_CHAR, rank, 0, WORLD, &request), MPI_ERR_BUFFER, "not mapped");
    CHECK_ERROR(MPI_Send(global, 1 << 30, MPI_INT, rank, 0, WORLD), MPI_ERR_BUFFER, "not mapped");
    MPI_Irecv(pages, 2 << 20, MPI_CHAR, rank, 0, WORLD, &request);
    MPI_Send("x", 1, MPI_CHAR, rank, 0, WORLD);
    MPI_Wait(&request, IGNORE);
    CHECK_EQ(pages[0], 'x');
    puts("refused and went on");
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    is_wrong = strcmp(argv[1], "none") != 0;
#define RUNS(part) (!is_wrong || !strcmp(argv[1], part))
    if (RUNS("mistakes")) changes(), overlaps();
    if (RUNS("sizes")) sizes();
    if (!is_wrong) deliveries(), scattered_objects();
    if (!strcmp(argv[1], "unmapped")) unmapped();
    return MPI_Finalize();
}
