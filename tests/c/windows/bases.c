/* Where allocated parts lie: their alignment, and the place of those with no bytes. */
// test: ranks=1,4 abi=both
// test: ranks=3 networks=tcp
#include "check.h"
#include <stdint.h>

static int rank, size;

static void aligned(size_t alignment, int is_shared, int is_packed) {
    char text[32], *base, *theirs;
    int unit;
    MPI_Aint bytes;
    MPI_Info info;
    MPI_Win win;
    /* Rank 0 asks for less than the others. */
    size_t own = rank || size == 1 ? alignment : 8;
    sprintf(text, "%zu", own);
    MPI_Info_create(&info), MPI_Info_set(info, "mpi_minimum_memory_alignment", text);
    MPI_Info_set(info, "alloc_shared_noncontig", is_packed ? "false" : "true");
    (is_shared ? MPI_Win_allocate_shared : MPI_Win_allocate)(100, 1, info, MPI_COMM_WORLD, &base, &win);
    CHECK_EQ((uintptr_t)(is_packed ? base - 100 * rank : base) % own, 0);
    if (is_shared && !is_packed) MPI_Win_shared_query(win, size - 1, &bytes, &unit, &theirs), CHECK((uintptr_t)theirs % alignment == 0);
    MPI_Win_fence(0, win);
    MPI_Put(&(char){rank + 1}, 1, MPI_CHAR, (rank + 1) % size, 99, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    CHECK_EQ(base[99], (rank + size - 1) % size + 1);
    MPI_Win_free(&win), MPI_Info_free(&info);
}

/* Only `owner` has bytes, so the ranks before it start where it does, and those after it where it ends. */
static void empty_parts(int owner) {
    char *base, *first, *attribute, *theirs;
    int unit, found;
    MPI_Aint bytes;
    MPI_Win win;
    MPI_Win_allocate_shared(rank == owner ? 24 : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first);
    MPI_Win_get_attr(win, MPI_WIN_BASE, &attribute, &found);
    CHECK(bytes == 24 && base == first + (rank > owner ? 24 : 0) && attribute == base);
    for (int other = 0; other < size; other++) {
        MPI_Win_shared_query(win, other, &bytes, &unit, &theirs);
        CHECK(bytes == (other == owner ? 24 : 0) && theirs == first + (other > owner ? 24 : 0));
    }
    MPI_Win_free(&win);
}

static void empty_and_apart(void) {
    char *base, *theirs;
    int unit;
    MPI_Aint bytes;
    MPI_Info info;
    MPI_Win win;
    MPI_Info_create(&info), MPI_Info_set(info, "alloc_shared_noncontig", "true");
    MPI_Win_allocate_shared(rank % 2 * 8, 1, info, MPI_COMM_WORLD, &base, &win);
    MPI_Win_shared_query(win, 0, &bytes, &unit, &theirs);
    CHECK(!theirs && !bytes && !base == (rank % 2 == 0));
    MPI_Win_free(&win), MPI_Info_free(&info);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (size_t alignment = 256; alignment <= 1 << 24; alignment *= 16)
        aligned(alignment, 0, 0), aligned(alignment, 1, 0), aligned(alignment, 1, 1);
    for (int owner = 0; owner < size; owner++) empty_parts(owner);
    empty_and_apart();
    return MPI_Finalize();
}
