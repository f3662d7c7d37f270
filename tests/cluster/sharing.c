/* Each way in which the ranks of a host share memory, for tests that put something between them. */
#include "../c/check.h"
#include <mpi.h>
#include <unistd.h>

enum { LONG = 1 << 20 };
static int sent[LONG], received[LONG], exposed;

/* A file beside the data would do too, but only in a folder that is writable and has locks. */
static int has_pointer_in_memory(void) {
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        char link[32], target[64] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
        if (readlink(link, target, sizeof target - 1) > 0 && strstr(target, "memfd:campion-pointer")) return 1;
    }
    return 0;
}

int main(void) {
    int rank, size, unit, *own, *next;
    MPI_Aint length;
    MPI_Offset position;
    MPI_Win window;
    MPI_File file;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int right = (rank + 1) % size, left = (rank + size - 1) % size;

    sent[LONG - 1] = rank + 1;
    MPI_Sendrecv(sent, LONG, MPI_INT, right, 0, received, LONG, MPI_INT, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(received[LONG - 1], left + 1);

    MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &own, &window);
    MPI_Win_shared_query(window, right, &length, &unit, &next);
    *own = rank + 1;
    MPI_Win_fence(0, window);
    CHECK_EQ(*next, right + 1);
    MPI_Win_free(&window);

    MPI_Win_create(&exposed, sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, window);
    MPI_Put(&sent[LONG - 1], 1, MPI_INT, right, 0, 1, MPI_INT, window);
    MPI_Win_unlock(right, window);
    MPI_Win_free(&window);
    CHECK_EQ(exposed, left + 1);

    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    CHECK_EQ(MPI_File_open(MPI_COMM_WORLD, "shared", mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    CHECK(has_pointer_in_memory());
    CHECK_EQ(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_get_position_shared(file, &position);
    CHECK_EQ(position, size * sizeof(int));
    MPI_File_close(&file);
    return MPI_Finalize();
}
