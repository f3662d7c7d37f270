// Bad arguments are named, and a fault on one rank leaves no other waiting.
// test: ranks=4
#include "check.h"

#define WORLD MPI_COMM_WORLD

int main(void) {
    int rank, a[8] = {0}, b[8], counts[4] = {1, 1, -1, 1}, displs[4] = {0};
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);

    CHECK_ERROR(MPI_Bcast(a, 1, MPI_INT, 4, WORLD), MPI_ERR_ROOT, "root is 4");
    CHECK_ERROR(MPI_Bcast(a, -2, MPI_INT, 0, WORLD), MPI_ERR_COUNT, "count is -2");
    CHECK_ERROR(MPI_Bcast(NULL, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER, "null");
    CHECK_ERROR(MPI_Allreduce(a, a, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER, "MPI_IN_PLACE");
    CHECK_ERROR(MPI_Exscan(a, a, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER, "MPI_IN_PLACE");
    CHECK_ERROR(MPI_Allreduce(a, b, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP, "MPI_BAND");
    CHECK_ERROR(MPI_Alltoall(a, 1, MPI_INT, a, 1, MPI_INT, WORLD), MPI_ERR_BUFFER, "same memory");
    CHECK_ERROR(MPI_Allgatherv(a, 1, MPI_INT, b, counts, displs, MPI_INT, WORLD), MPI_ERR_COUNT, "recvcounts[2]");
    CHECK_ERROR(MPI_Allgather(a, 1, MPI_INT, b, 1, MPI_DATATYPE_NULL, WORLD), MPI_ERR_TYPE, "recvtype");

    /* Rank 1 gives too much, so every rank's result would be wrong. */
    CHECK_ERROR(MPI_Allgather(a, rank == 1 ? 2 : 1, MPI_INT, b, 1, MPI_INT, WORLD), MPI_ERR_TRUNCATE, "rank 1");
    CHECK_EQ(MPI_Allreduce(&rank, b, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    CHECK_EQ(b[0], 6);

    /* With no items the arguments still count, and it is all one how each rank says "nothing". */
    MPI_Datatype empty;
    MPI_Type_contiguous(0, MPI_INT, &empty);
    CHECK_ERROR(MPI_Bcast(a, 0, empty, 0, WORLD), MPI_ERR_TYPE, "commit");
    MPI_Type_commit(&empty);
    CHECK_ERROR(MPI_Bcast(a, 0, MPI_INT, 4, WORLD), MPI_ERR_ROOT, "root is 4");
    CHECK_ERROR(MPI_Allreduce(a, b, 0, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP, "MPI_BAND");
    CHECK_EQ(MPI_Bcast(a, rank % 2, rank % 2 ? empty : MPI_INT, 0, WORLD), MPI_SUCCESS);
    CHECK_EQ(MPI_Alltoall(a, rank % 2, empty, b, rank % 2, empty, WORLD), MPI_SUCCESS);
    CHECK_EQ(MPI_Allgather(a, rank / 2, empty, b, 0, MPI_INT, WORLD), MPI_SUCCESS);
    CHECK(MPI_Allreduce(&rank, b, 1, MPI_INT, MPI_MAX, WORLD) == MPI_SUCCESS && b[0] == 3);

    /* A broadcast that leaves a buffer unfilled. */
    if (rank == 0) CHECK_EQ(MPI_Bcast(a, 1, MPI_INT, 0, WORLD), MPI_SUCCESS);
    else CHECK_ERROR(MPI_Bcast(a, 3, MPI_INT, 0, WORLD), MPI_ERR_COUNT, "expects 12 bytes");

    /* Blocking and non-blocking collectives do not match, however they are interleaved. */
    MPI_Request request;
    if (rank % 2) MPI_Barrier(WORLD);
    MPI_Iallreduce(&rank, b + 1, 1, MPI_INT, MPI_SUM, WORLD, &request);
    if (rank % 2 == 0) MPI_Barrier(WORLD);
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS && b[1] == 6);

    if (rank != 3) CHECK_ERROR(MPI_Allreduce(a, b, 1, MPI_INT, MPI_SUM, WORLD), MPIX_ERR_PROC_FINALIZED, "3");
    MPI_Finalize();
}
