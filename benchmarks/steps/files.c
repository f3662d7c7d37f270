/* Each rank saves 4 MiB to a file in the working folder, and loads it again. The ranks' rows, whose length is the
 * case's size, take turns in the file. Nothing is synced, so this times the library and the kernel's cache. */
#include "steps.h"

enum { STATE = (4 << 20) / sizeof(Word) };
static Word *saved, *loaded;
static int count;
static MPI_File file;

static void close_rows(void) { MPI_File_close(&file); }

void open_rows(void) {
    MPI_Datatype rows;
    if (words > STATE) wrong("a size above 4m");
    count = STATE / words * words, saved = allocate(count), loaded = allocate(count);
    MPI_Type_vector(count / words, words, words * ranks, MPI_UINT64_T, &rows), MPI_Type_commit(&rows);
    MPI_File_open(WORLD, "steps.checkpoint", MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, rank * words * sizeof(Word), MPI_UINT64_T, rows, "native", MPI_INFO_NULL);
    MPI_Type_free(&rows);
    at_end(close_rows);
}

typedef int Write(MPI_File, MPI_Offset, const void *, int, MPI_Datatype, MPI_Status *);
typedef int Read(MPI_File, MPI_Offset, void *, int, MPI_Datatype, MPI_Status *);

static void save_and_load(long first, long end, Write *save, Read *load) {
    for (long step = first; step < end; step++) {
        produce(saved, count, stamp(step, rank, 0));
        save(file, 0, saved, count, MPI_UINT64_T, MPI_STATUS_IGNORE);
        load(file, 0, loaded, count, MPI_UINT64_T, MPI_STATUS_IGNORE);
        consume(loaded, count, stamp(step, rank, 0));
    }
}

void checkpoint(long first, long end) { save_and_load(first, end, MPI_File_write_at_all, MPI_File_read_at_all); }

void checkpoint_alone(long first, long end) { save_and_load(first, end, MPI_File_write_at, MPI_File_read_at); }
