// Cartesian grids, and their neighbours where a periodic dimension has one, two or more cells.
// test: ranks=7 abi=both
#include "../collectives/forms.h"

static int rank;

static void exchange(MPI_Comm grid) {
    int neighbours[6], out[6], in[6];
    for (int d = 0; d < 3; d++) MPI_Cart_shift(grid, d, 1, &neighbours[2 * d], &neighbours[2 * d + 1]);
    for (int i = 0; i < 6; i++) out[i] = item(rank, i, 0), in[i] = -1;
    RUN(Neighbor_alltoall, Ineighbor_alltoall, out, 1, MPI_INT, in, 1, MPI_INT, grid);
    for (int i = 0; i < 6; i++) CHECK_EQ(in[i], neighbours[i] == MPI_PROC_NULL ? -1 : item(neighbours[i], i ^ 1, 0));
    RUN(Neighbor_allgather, Ineighbor_allgather, &rank, 1, MPI_INT, in, 1, MPI_INT, grid);
    for (int i = 0; i < 6; i++) CHECK_EQ(in[i], neighbours[i] == MPI_PROC_NULL ? -1 : neighbours[i]);
}

static void check_grid(MPI_Comm grid, int periodic) {
    int dims[3], periods[3], coords[3], found, from, to;
    MPI_Comm row;
    MPI_Topo_test(grid, &found);
    CHECK_EQ(found, MPI_CART);
    MPI_Cart_get(grid, 3, dims, periods, coords);
    CHECK(dims[0] == 3 && periods[0] == periodic && coords[0] == rank / 2 && coords[1] == rank % 2);
    MPI_Cart_shift(grid, 0, -2, &from, &to);
    CHECK_EQ(to, periodic || rank >= 4 ? (rank + 2) % 6 : MPI_PROC_NULL);
    coords[0] -= 3;
    if (periodic) CHECK(MPI_Cart_rank(grid, coords, &found) == MPI_SUCCESS && found == rank);
    else CHECK_ERROR(MPI_Cart_rank(grid, coords, &found), MPI_ERR_ARG, "not periodic");
    CHECK_ERROR(MPI_Cart_coords(grid, 6, 3, coords), MPI_ERR_RANK, "rank 6");
    for (form = 0; form < FORMS; form++) exchange(grid);

    MPI_Cart_sub(grid, (int[]){1, 0, 1}, &row);
    MPI_Cart_get(row, 2, dims, periods, coords);
    CHECK(dims[0] == 3 && dims[1] == 1 && coords[0] == rank / 2);
    MPI_Allreduce(&rank, &found, 1, MPI_INT, MPI_SUM, row);
    CHECK_EQ(found, 6 + 3 * (rank % 2));
}

int main(void) {
    int dims[3] = {0, 0, 0};
    MPI_Comm grid, copy;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Dims_create(6, 3, dims);
    CHECK(dims[0] == 3 && dims[1] == 2 && dims[2] == 1);
    for (int periodic = 0; periodic < 2; periodic++) {
        MPI_Cart_create(MPI_COMM_WORLD, 3, dims, (int[]){periodic, periodic, periodic}, 1, &grid);
        CHECK_EQ(grid == MPI_COMM_NULL, rank == 6);
        if (rank < 6) MPI_Comm_dup(grid, &copy), check_grid(copy, periodic);
    }
    CHECK_ERROR(MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){4, 2}, dims, 0, &grid), MPI_ERR_ARG, "7 ranks");
    CHECK_ERROR(MPI_Cartdim_get(MPI_COMM_WORLD, dims), MPI_ERR_TOPOLOGY, "MPI_Cart_create");
    MPI_Finalize();
}
