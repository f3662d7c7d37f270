// test: ranks=1,3 abi=both
/* The individual and shared pointers, atomic mode, and what an open file tells of itself. */
#include "check.h"
#include <unistd.h>

static int rank, size;

static MPI_File open_ints(const char *name, int amode) {
    MPI_File file;
    CHECK_EQ(MPI_File_open(MPI_COMM_WORLD, name, amode, MPI_INFO_NULL, &file), 0);
    if (!(amode & (MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL)))
        MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    return file;
}

static void shared(void) {
    enum { EACH = 50 };
    MPI_File file = open_ints("log", MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR);
    MPI_Request request;
    MPI_Offset position;
    for (int i = 0; i < EACH; i += 2) {
        MPI_File_write_shared(file, &(int){rank * EACH + i}, 1, MPI_INT, MPI_STATUS_IGNORE);
        int next = rank * EACH + i + 1;
        MPI_File_iwrite_shared(file, &next, 1, MPI_INT, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_File_sync(file);
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    /* Between them the ranks read each entry once. */
    int seen[EACH * size], a, b;
    memset(seen, 0, sizeof seen);
    for (int i = 0; i < EACH; i += 2) {
        MPI_File_read_shared(file, &a, 1, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_iread_shared(file, &b, 1, MPI_INT, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        seen[a]++, seen[b]++;
    }
    MPI_Allreduce(MPI_IN_PLACE, seen, EACH * size, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < EACH * size; i++) CHECK_EQ(seen[i], 1);
    MPI_File_get_position_shared(file, &position);
    CHECK_EQ(position, EACH * size);
    MPI_File_close(&file);

    file = open_ints("ufs:log", MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_DELETE_ON_CLOSE);
    MPI_File_get_position(file, &position);
    CHECK_EQ(position, 4 * EACH * size);
    MPI_File_get_position_shared(file, &position);
    CHECK_EQ(position, 4 * EACH * size);
    MPI_File_close(&file);
    CHECK(access("log", F_OK) != 0);
}

/* Long enough that ranks meet inside the pointer's lock. */
static void contended(void) {
    enum { EACH = 5000 };
    MPI_File file = open_ints("contended", MPI_MODE_CREATE | MPI_MODE_WRONLY);
    MPI_Offset position;
    for (int i = 0; i < EACH; i++) MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_get_position_shared(file, &position);
    CHECK_EQ(position, EACH * size);
    MPI_File_close(&file);
}

/* Each rank writes as many copies of its rank as its rank, twice. */
static void ordered(void) {
    int mine[size], back[size];
    for (int i = 0; i < size; i++) mine[i] = rank;
    MPI_File file = open_ints("ordered", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
    MPI_File_write_ordered(file, mine, rank, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_ordered_begin(file, mine, rank, MPI_INT);
    MPI_File_write_ordered_end(file, mine, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    file = open_ints("ordered", MPI_MODE_RDONLY);
    int before = rank * (rank - 1) / 2, total = size * (size - 1) / 2;
    MPI_Request requests[2];
#define READS_BACK(calls) (memset(back, 0xff, sizeof back), (calls), CHECK(!memcmp(back, mine, 4 * rank)))
    READS_BACK(MPI_File_read_ordered(file, back, rank, MPI_INT, MPI_STATUS_IGNORE));
    READS_BACK((MPI_File_read_ordered_begin(file, back, rank, MPI_INT),
                MPI_File_read_ordered_end(file, back, MPI_STATUS_IGNORE)));
    READS_BACK((MPI_File_read_at_all_begin(file, before, back, rank, MPI_INT),
                MPI_File_read_at_all_end(file, back, MPI_STATUS_IGNORE)));
    READS_BACK((MPI_File_iread_at(file, total + before, back, rank / 2, MPI_INT, requests),
                MPI_File_iread_at_all(file, before, back + rank / 2, rank - rank / 2, MPI_INT, requests + 1),
                MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)));
    MPI_File_close(&file);
}

/* Several collectives are under way at once, with a blocking one among them. */
static void overlapped(void) {
    MPI_File file = open_ints("overlapped", MPI_MODE_CREATE | MPI_MODE_RDWR);
    MPI_Request requests[3];
    int values[5], all[5 * size];
    for (int i = 0; i < 5; i++) values[i] = i * size + rank;
    MPI_File_iwrite_at_all(file, values[0], values, 1, MPI_INT, requests);
    MPI_File_iwrite_at_all(file, values[1], values + 1, 1, MPI_INT, requests + 1);
    MPI_File_iwrite_at(file, values[2], values + 2, 1, MPI_INT, requests + 2);
    MPI_File_write_at_all_begin(file, values[3], values + 3, 1, MPI_INT);
    MPI_File_write_at_all_end(file, values + 3, MPI_STATUS_IGNORE);
    MPI_File_seek(file, values[4], MPI_SEEK_CUR);
    MPI_File_write(file, values + 4, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    MPI_File_sync(file);
    MPI_File_seek(file, -5 * size, MPI_SEEK_END);
    MPI_File_read(file, all, 5 * size, MPI_INT, MPI_STATUS_IGNORE);
    for (int i = 0; i < 5 * size; i++) CHECK_EQ(all[i], i);
    MPI_File_close(&file);
}

/* All ranks rewrite the same scattered cells, and no read ever sees a mixture. */
static void atomic(void) {
    enum { CELLS = 64 };
    MPI_File file = open_ints("atomic", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE);
    MPI_Datatype spread, etype, filetype;
    MPI_Type_vector(CELLS, 1, 5000, MPI_INT, &spread);
    MPI_Type_commit(&spread);
    MPI_File_set_view(file, 12, MPI_INT, spread, "native", MPI_INFO_NULL);
    MPI_Type_free(&spread);
    MPI_File_set_atomicity(file, 1);
    int cells[CELLS], flag;
    for (int turn = 0; turn < 200; turn++) {
        for (int i = 0; i < CELLS; i++) cells[i] = turn * size + rank;
        MPI_File_write_at(file, 0, cells, CELLS, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 0, cells, CELLS, MPI_INT, MPI_STATUS_IGNORE);
        for (int i = 0; i < CELLS; i++) CHECK_EQ(cells[i], cells[0]);
    }
    MPI_File_get_atomicity(file, &flag);
    CHECK(flag);

    MPI_Offset offset;
    char datarep[MPI_MAX_DATAREP_STRING];
    MPI_File_get_view(file, &offset, &etype, &filetype, datarep);
    MPI_Type_size(filetype, &flag);
    CHECK(offset == 12 && etype == MPI_INT && flag == 4 * CELLS && !strcmp(datarep, "native"));
    MPI_Type_free(&filetype);
    MPI_File_get_byte_offset(file, 2, &offset);
    CHECK_EQ(offset, 40012);
    MPI_File_close(&file);
}

static void properties(void) {
    int amode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_UNIQUE_OPEN, found, length = 32;
    MPI_File file = open_ints("sized", amode);
    MPI_File_get_amode(file, &found);
    CHECK_EQ(found, amode);
    MPI_Group group;
    MPI_File_get_group(file, &group);
    MPI_Group_rank(group, &found);
    CHECK_EQ(found, rank);
    MPI_Offset bytes;
    MPI_File_preallocate(file, 5000);
    MPI_File_preallocate(file, 10);
    MPI_File_get_size(file, &bytes);
    CHECK_EQ(bytes, 5000);
    MPI_Info info;
    char value[32];
    MPI_Info_create(&info);
    MPI_Info_set(info, "romio_cb_write", " Enable\t");
    MPI_File_set_info(file, info);
    MPI_File_get_info(file, &info);
    MPI_Info_get_string(info, "romio_cb_write", &length, value, &found);
    CHECK(found && !strcmp(value, "enable"));
    MPI_File_close(&file);
    if (rank == 0) CHECK(MPI_File_delete("sized", MPI_INFO_NULL) == 0 && access("sized", F_OK) != 0);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    shared();
    contended();
    ordered();
    overlapped();
    atomic();
    properties();
    return MPI_Finalize();
}
