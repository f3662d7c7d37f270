/* No call can return the error of a freed receive, so it ends the job. */
// test: ranks=2 status=nonzero expect=freed expect=truncated
#include <mpi.h>

int main(void) {
    int rank, one, two[2] = {0};
    MPI_Request request;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Irecv(&one, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
    MPI_Send(two, 2, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    return MPI_Finalize();
}
