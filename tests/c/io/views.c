// test: ranks=1,3
// test: ranks=4 flags="-launcher fork -hosts a:2,b:2" env=CAMPION_TCP_INTERFACES=lo
/* Seeded interleaved views, written and read in every way, against what plain stdio finds in the file. */
#include "check.h"

enum { CELLS = 6000, TILES = 3, OLD = CELLS + CELLS / 2, WAYS = 6 };

static int rank, size;
static unsigned seed = 1;

static int draw(int limit) { return (seed = seed * 1103515245 + 12345) / 65536 % limit; }

static int transfer(MPI_File file, int way, int writes, int *data, int count, MPI_Datatype type) {
    MPI_Status status;
    MPI_Request request;
#define EITHER(form, ...) CHECK_EQ(writes ? MPI_File_write##form(__VA_ARGS__) : MPI_File_read##form(__VA_ARGS__), 0)
#define START(form, ...) CHECK_EQ(writes ? MPI_File_iwrite##form(__VA_ARGS__) : MPI_File_iread##form(__VA_ARGS__), 0)
    switch (way) {
    case 0: EITHER(_at, file, 0, data, count, type, &status); break;
    case 1: EITHER(_all, file, data, count, type, &status); break;
    case 2: EITHER(_at_all_c, file, 0, data, count, type, &status); break;
    case 3: EITHER(_all_begin, file, data, count, type); EITHER(_all_end, file, data, &status); break;
    case 4: START(_all, file, data, count, type, &request); MPI_Wait(&request, &status); break;
    case 5: START(, file, data, count, type, &request); MPI_Wait(&request, &status); break;
    }
    MPI_Get_count(&status, MPI_INT, &count);
    return count;
}

static void round_trip(int trial) {
    /* Runs of cells go to random ranks, or to nobody. */
    static int owner[CELLS], places[CELLS], lengths[CELLS], data[2 * TILES * CELLS], cells[(TILES + 1) * CELLS];
    int longest = (int[]){1, 5, 300, 5000}[draw(4)], with_holes = draw(2), regular = draw(2), header = draw(5);
    int runs = 0, mine = 0, last = 0;
    for (int at = 0, turn = 0, length; at < CELLS; at += length, turn++) {
        int to = regular ? turn % (size + with_holes) : draw(size + with_holes);
        length = regular ? longest : 1 + draw(longest);
        if (length > CELLS - at) length = CELLS - at;
        for (int i = 0; i < length; i++) owner[at + i] = to;
        if (to < size) last = at + length;
        if (to == rank) places[runs] = at, lengths[runs++] = length, mine += length;
    }
    MPI_Datatype blocks, filetype, item;
    MPI_Type_indexed(runs, lengths, places, MPI_INT, &blocks);
    MPI_Type_create_resized(blocks, 0, 4 * CELLS, &filetype);
    MPI_Type_commit(&filetype);
    int step = 1 + draw(2), count = 0;
    MPI_Type_create_resized(MPI_INT, 0, 4 * step, &item);
    MPI_Type_commit(&item);
    for (int cell = 0; cell < TILES * CELLS; cell++)
        if (owner[cell % CELLS] == rank) data[step * count++] = cell;

    char name[32];
    sprintf(name, "trial-%d", trial);
    if (rank == 0) {
        FILE *old = fopen(name, "w");
        memset(cells, 0xff, sizeof cells);
        fwrite(cells, 4, header + OLD, old);
        fclose(old);
    }
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Info hints;
    MPI_File file;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "cb_buffer_size", (char *[]){"1001", "8192", "1000000"}[draw(3)]);
    MPI_Info_set(hints, "cb_nodes", draw(2) ? "1" : "3");
    if (draw(3) == 0) MPI_Info_set(hints, "romio_ds_write", "disable");
    if (draw(3) == 0) MPI_Info_set(hints, "romio_cb_read", "enable"), MPI_Info_set(hints, "romio_cb_write", "enable");
    CHECK_EQ(MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_RDWR, hints, &file), 0);
    CHECK_EQ(MPI_File_set_view(file, 4 * header, MPI_INT, filetype, "native", MPI_INFO_NULL), 0);
    CHECK_EQ(transfer(file, trial % WAYS, 1, data, count, item), TILES * mine);
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);

    FILE *written = fopen(name, "r");
    int end = last ? (TILES - 1) * CELLS + last : OLD;
    CHECK_EQ(fread(cells, 4, (TILES + 1) * CELLS, written), header + end);
    fclose(written);
    for (int cell = -header; cell < end; cell++)
        CHECK_EQ(cells[header + cell], cell >= 0 && owner[cell % CELLS] < size ? cell : cell < OLD ? -1 : 0);

    /* The read meets the end of the file, and leaves the rest of the buffer alone. */
    int kept = end - draw(CELLS), found = 0;
    MPI_File_set_size(file, 4 * (header + kept));
    MPI_File_seek(file, 0, MPI_SEEK_SET);
    memset(data, 0xff, sizeof data);
    int got = transfer(file, draw(WAYS), 0, data, count, item);
    for (int cell = 0; cell < kept; cell++)
        if (owner[cell % CELLS] == rank) CHECK_EQ(data[step * found++], cell);
    CHECK_EQ(got, found);
    for (int i = 0; i < step * count; i++) CHECK(data[i] == -1 || (i % step == 0 && i < step * found));
    MPI_Offset position;
    MPI_File_seek(file, 0, MPI_SEEK_END);
    MPI_File_get_position(file, &position);
    CHECK_EQ(position, found);
    CHECK_EQ(MPI_File_close(&file), 0);
    MPI_Info_free(&hints);
    MPI_Type_free(&blocks), MPI_Type_free(&filetype), MPI_Type_free(&item);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int trial = 0; trial < 4 * WAYS; trial++) round_trip(trial);
    return MPI_Finalize();
}
