/* Ranks that agree on everything but the constants' values. tests/scripts/three_abis.sh runs it with one of each. */
// test: ranks=3 abi=all
#include "check.h"

int main(int count, char **words) {
    int rank, size, taken, sum, *memory;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    const char *mishap = count > 1 ? words[1] : "";
    if (!strcmp(mishap, "deadlock")) MPI_Ssend(&rank, 1, MPI_INT, next, 0, MPI_COMM_WORLD);

    MPI_Status status;
    MPI_Datatype type = !strcmp(mishap, "types") ? MPI_FLOAT : MPI_INT;
    MPI_Sendrecv(&rank, 1, MPI_INT, next, 5, &taken, 1, type, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    CHECK(taken == previous && status.MPI_SOURCE == previous && status.MPI_TAG == 5);
    sum = rank;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(sum, size * (size - 1) / 2);

    MPI_Comm part;
    MPI_Comm_split(MPI_COMM_WORLD, rank == 1 ? MPI_UNDEFINED : 0, 0, &part);
    CHECK((part == MPI_COMM_NULL) == (rank == 1));
    if (rank != 1) MPI_Comm_free(&part);

    MPI_Win window;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    *memory = 100;
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    MPI_Accumulate(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, MPI_SUM, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    CHECK_EQ(*memory, 100 + previous);
    MPI_Win_free(&window);

    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "ranks", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file), MPI_Barrier(MPI_COMM_WORLD), MPI_File_sync(file);
    MPI_File_read_at_all(file, next * sizeof(int), &taken, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQ(taken, next);
    MPI_File_close(&file);
    return MPI_Finalize();
}
