/* Interleaved rows of several lengths, in a file that takes many rounds of aggregation and many batches. */
// test: ranks=2,3
#include "check.h"

enum { BYTES = 1300000 };
static unsigned char mine[BYTES], back[BYTES], all[4 * BYTES + 8];

static unsigned char value(long offset) { return 1 + offset % 251; }

int main(void) {
    int rank, size;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    for (int trial = 0; trial < 4; trial++) {
        /* With holes, each tile has one row more than there are ranks. */
        int row = (int[]){24, 1000, 3001, 9000}[trial], tile = row * (size + trial % 2), count = BYTES / row * row, found;
        long end = 5 + (count / row - 1L) * tile + size * row, kept = end - end / 3;
        MPI_Datatype rows;
        MPI_Status status;
        MPI_File file;
        MPI_Type_vector(count / row, row, tile, MPI_BYTE, &rows), MPI_Type_commit(&rows);
        MPI_File_open(MPI_COMM_WORLD, "rows", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
        MPI_File_set_view(file, 5 + rank * row, MPI_BYTE, rows, "native", MPI_INFO_NULL);
#define OFFSET(k) (5 + (long)(k) / row * tile + rank * row + (k) % row)
        for (int k = 0; k < count; k++) mine[k] = value(OFFSET(k));
        MPI_File_write_at_all(file, 0, mine, count, MPI_BYTE, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
        FILE *written = fopen("rows", "r");
        CHECK_EQ(fread(all, 1, sizeof all, written), end);
        fclose(written);
        for (long at = 0; at < end; at++) CHECK_EQ(all[at], at >= 5 && (at - 5) % tile < size * row ? value(at) : 0);

        MPI_File_set_size(file, kept);
        for (int together = 0; together < 2; together++) {
            memset(back, 0, sizeof back);
            (together ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, back, count, MPI_BYTE, &status);
            MPI_Get_count(&status, MPI_BYTE, &found);
            CHECK(OFFSET(found - 1) < kept && OFFSET(found) >= kept);
            for (int k = 0; k < count; k++) CHECK_EQ(back[k], k < found ? mine[k] : 0);
        }
        MPI_File_close(&file), MPI_Type_free(&rows);
    }
    return MPI_Finalize();
}
