// A floating-point sum has the bits of the documented tree, however the ranks are placed, and whether or not
// an operand is merged as it comes.
// test: ranks=2,3,4,7
// test: ranks=2,5 env=CAMPION_SINGLE_COPY=0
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
    enum { MOST = 40001 };
    static double in[MOST], out[MOST], sums[MOST];
    static const int counts[] = {2, 200, 1000, 3001, 8192, 8193, MOST};
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < MOST; i++) sums[i] = tree(0, size, i);
    for (int round = 0; round < (argc > 1 ? 3 : 3 * (int)(sizeof counts / sizeof *counts)); round++) {
        int n = counts[round / 3], root = (round + 5) % size;
        for (int i = 0; i < n; i++) in[i] = out[i] = operand(rank, i);
        MPI_Allreduce(round % 2 ? MPI_IN_PLACE : in, out, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        CHECK(!memcmp(out, sums, n * sizeof *in));
        MPI_Reduce(rank == root ? MPI_IN_PLACE : in, in, n, MPI_DOUBLE, MPI_SUM, root, MPI_COMM_WORLD);
        CHECK(rank != root || !memcmp(in, sums, n * sizeof *in));
    }
    MPI_Finalize();
}
