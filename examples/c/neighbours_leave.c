// Neighbours that leave.
// Ranks in a chain swap values with both neighbours and meet at a barrier in every iteration. Each stops at
// an iteration of its own, and its process ends. Its neighbours go on with the last value that it sent.
// test: ranks=2,6 abi=both expect="leaves a team of 1"
// test: ranks=6 flags="-launcher fork -hosts a:3,b:3" env=CAMPION_TCP_INTERFACES=lo
#include <mpi.h>
#include <stdio.h>

#define WORLD MPI_COMM_WORLD
#define EXPECT(condition) ((condition) ? 0 : (fputs("wrong: " #condition "\n", stderr), MPI_Abort(WORLD, 1)))

// Only the checks use another rank's number.
static int iterations_of(int rank) { return 2 + rank * 7 % 5; }
static int value_of(int rank, int iteration) { return 100 * rank + iteration; }

// Whether a call has failed because a rank has left. Any other error ends the job.
static int someone_left(int code) {
    int class;
    MPI_Error_class(code, &class);
    EXPECT(class == MPI_SUCCESS || class == MPIX_ERR_PROC_FINALIZED);
    return class != MPI_SUCCESS;
}

// How a program that polls would ask. It sends nothing.
static int has_finalized(int rank) {
    MPI_Group all, gone;
    MPI_Comm_group(WORLD, &all);
    MPIX_Comm_get_finalized(WORLD, &gone);
    int place;
    MPI_Group_translate_ranks(all, 1, &rank, gone, &place);
    MPI_Group_free(&all);
    MPI_Group_free(&gone);
    return place != MPI_UNDEFINED;
}

// A barrier of the ranks that are still there.
static void meet(MPI_Comm *team) {
    while (someone_left(MPI_Barrier(*team))) {
        MPI_Comm remaining;
        EXPECT(MPIX_Comm_shrink(*team, &remaining) == MPI_SUCCESS);
        if (*team != WORLD) MPI_Comm_free(team);
        *team = remaining;
    }
}

int main(int argc, char **argv) {
    int rank, size, members = 0, latest[2] = {-1, -1};
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    int neighbours[2] = {rank > 0 ? rank - 1 : MPI_PROC_NULL, rank < size - 1 ? rank + 1 : MPI_PROC_NULL};
    MPI_Comm team = WORLD;

    for (int iteration = 0; iteration < iterations_of(rank); iteration++) {
        int mine = value_of(rank, iteration);
        MPI_Request sends[2];
        MPI_Status statuses[2];
        // To a rank that has left, these are discarded.
        for (int side = 0; side < 2; side++) MPI_Isend(&mine, 1, MPI_INT, neighbours[side], 0, WORLD, &sends[side]);
        for (int side = 0; side < 2; side++) {
            int neighbour = neighbours[side];
            if (neighbour == MPI_PROC_NULL) continue;
            // A receive that fails leaves the last value where it is.
            if (someone_left(MPI_Recv(&latest[side], 1, MPI_INT, neighbour, 0, WORLD, MPI_STATUS_IGNORE))) {
                EXPECT(has_finalized(neighbour));
                EXPECT(latest[side] == value_of(neighbour, iterations_of(neighbour) - 1));
            } else {
                EXPECT(latest[side] == value_of(neighbour, iteration));
            }
        }
        EXPECT(MPI_Waitall(2, sends, statuses) == MPI_SUCCESS);

        meet(&team);
        int running = 0;
        for (int other = 0; other < size; other++) running += iterations_of(other) > iteration;
        MPI_Comm_size(team, &members);
        EXPECT(members == running);
    }
    printf("rank %d leaves a team of %d, with %d and %d from its neighbours\n", rank, members, latest[0], latest[1]);
    MPI_Finalize();
}
