/* A deadlock whose ranks lie under two levels of agents is told in one line. Only 16 ranks are stuck, since the
 * report does not wait for the source lines of more. */
// test: status=nonzero ranks=18 flags="-launcher fork -hosts a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r" env=CAMPION_TCP_INTERFACES=lo expect="ranks 2-17: MPI_Ssend" expect="cycle: 2 -> 3"
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, size;
    MPI_Comm ring;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank < 2 ? MPI_UNDEFINED : 0, 0, &ring);
    if (ring != MPI_COMM_NULL) {
        MPI_Comm_rank(ring, &rank), MPI_Comm_size(ring, &size);
        MPI_Ssend(&rank, 1, MPI_INT, (rank + 1) % size, 0, ring);
    }
    return MPI_Finalize();
}
