// Set operations on groups.
// test: ranks=5
#include "check.h"

static MPI_Group world;

static void check_members(MPI_Group group, const char *expected) {
    int size, ranks[5];
    char found[6] = "";
    MPI_Group_size(group, &size);
    MPI_Group_translate_ranks(group, size, (int[]){0, 1, 2, 3, 4}, world, ranks);
    for (int i = 0; i < size; i++) found[i] = '0' + ranks[i];
    if (strcmp(found, expected)) FAIL("the members are %s, not %s", found, expected);
}

int main(void) {
    MPI_Group down, some, made;
    int rank, value;
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_group(MPI_COMM_WORLD, &world);

    MPI_Group_range_incl(world, 1, (int[][3]){{4, 0, -2}}, &down), check_members(down, "420");
    MPI_Group_range_excl(world, 2, (int[][3]){{0, 0, 1}, {3, 4, 7}}, &some), check_members(some, "124");
    MPI_Group_union(down, some, &made), check_members(made, "4201");
    MPI_Group_intersection(down, some, &made), check_members(made, "42");
    MPI_Group_difference(some, down, &made), check_members(made, "1");
    MPI_Group_excl(world, 2, (int[]){3, 1}, &made), check_members(made, "024");
    MPI_Group_compare(made, down, &value);
    CHECK_EQ(value, MPI_SIMILAR);
    MPI_Group_rank(down, &value);
    CHECK_EQ(value, rank % 2 ? MPI_UNDEFINED : 2 - rank / 2);
    MPI_Group_difference(down, world, &made);
    CHECK(made == MPI_GROUP_EMPTY);

    CHECK_ERROR(MPI_Group_incl(world, 2, (int[]){1, 1}, &made), MPI_ERR_RANK, "twice");
    CHECK_ERROR(MPI_Group_range_incl(world, 1, (int[][3]){{0, 4, -1}}, &made), MPI_ERR_ARG, "ranges[0]");
    CHECK_ERROR(MPI_Group_range_incl(world, 1, (int[][3]){{0, 2000000000, 1}}, &made), MPI_ERR_RANK, "rank 5");
    MPI_Finalize();
}
