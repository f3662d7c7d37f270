/* Ranks in two rows exchange halos for 20 steps, and rank 2 is slow. The argument names the rows' communicators. */
#include <mpi.h>
#include <unistd.h>

enum { HALO = 1 << 13, STEPS = 20 };
static double edge[HALO], halo[HALO], across[HALO];

int main(int argc, char **argv) {
    int rank, size, place, width;
    MPI_Comm row;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    width = size / 2, place = rank % width;
    MPI_Comm_split(MPI_COMM_WORLD, rank / width, 0, &row);
    MPI_Comm_set_name(row, argc > 1 ? argv[1] : "row");
    MPI_Win_create(across, sizeof across, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_set_name(window, "across");
    for (int step = 0; step < STEPS; step++) {
        double residual = 1;
        usleep(rank == 2 ? 60000 : 30000 + 1000 * rank);
        MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        int right = (place + 1) % width, left = (place + width - 1) % width;
        MPI_Sendrecv(edge, HALO, MPI_DOUBLE, right, 0, halo, HALO, MPI_DOUBLE, left, 0, row, MPI_STATUS_IGNORE);
        MPI_Win_fence(0, window);
        MPI_Put(edge, HALO / 2, MPI_DOUBLE, (rank + width) % size, 0, HALO / 2, MPI_DOUBLE, window);
        MPI_Win_fence(0, window);
    }
    MPI_Win_free(&window), MPI_Comm_free(&row);
    return MPI_Finalize();
}
