// A floating-point sum has the bits of the documented tree, however the ranks are placed.
// test: ranks=7
// test: ranks=7 flags="-launcher fork -hosts a:3,b:4" env=CAMPION_TCP_INTERFACES=lo
// test: ranks=21 args=short
#include "check.h"

static double operand(int rank, int i) { return (rank % 3 - 0.9) * (1 << (rank * 7 + i) % 30) / (rank + i + 3); }

static double tree(int first, int ranks, int i) {
    int left = 1;
    while (2 * left < ranks) left *= 2;
    return ranks == 1 ? operand(first, i) : tree(first, left, i) + tree(first + left, ranks - left, i);
}

int main(int argc, char **argv) {
    static double in[20000], out[20000];
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int n = 2; n <= (argc > 1 ? 2 : 20000); n *= 100) {
        for (int i = 0; i < n; i++) in[i] = operand(rank, i);
        MPI_Allreduce(in, out, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        for (int i = 0; i < n; i++) CHECK(out[i] == tree(0, size, i));
        MPI_Reduce(rank == 5 ? MPI_IN_PLACE : in, in, n, MPI_DOUBLE, MPI_SUM, 5, MPI_COMM_WORLD);
        CHECK(rank != 5 || !memcmp(in, out, n * sizeof *in));
    }
    MPI_Finalize();
}
