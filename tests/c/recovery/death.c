// test: ranks=3,5 flags=--survive expect=recovered
// test: ranks=4 flags="--survive -launcher fork -hosts a:2,b:2" env=CAMPION_TCP_INTERFACES=lo expect=recovered
#include "check.h"
#include <signal.h>

int main(int argc, char **argv) {
    int rank, size, flag, value = 0, count;
    MPI_Comm world = MPI_COMM_WORLD, shrunk;
    MPI_Group failed, everyone;
    MPI_Request wildcard;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, world, &wildcard);
    if (rank == 0) raise(SIGKILL);

    CHECK_ERROR(MPI_Recv(&count, 1, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED, "rank 0");
    CHECK_ERROR(MPI_Send(&count, 1, MPI_INT, 0, 0, world), MPIX_ERR_PROC_FAILED, "rank 0");
    CHECK_ERROR(MPI_Allreduce(&rank, &count, 1, MPI_INT, MPI_SUM, world), MPIX_ERR_PROC_FAILED, "rank 0");
    CHECK_ERROR(MPI_Recv(&count, 1, MPI_INT, MPI_ANY_SOURCE, 0, world, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED, "");
    CHECK_ERROR(MPI_Wait(&wildcard, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED_PENDING, "rank 0");
    CHECK_ERROR(MPI_Test(&wildcard, &flag, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED_PENDING, "rank 0");
    CHECK(!flag);
    CHECK_ERROR(MPI_Waitany(1, &wildcard, &count, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED_PENDING, "rank 0");
    CHECK_EQ(count, 0);

    /* An agreement fails on all ranks until all have acknowledged the death. */
    if (rank != 1) MPIX_Comm_failure_ack(world);
    flag = ~(1 << rank);
    CHECK_ERROR(MPIX_Comm_agree(world, &flag), MPIX_ERR_PROC_FAILED, "rank 0");
    CHECK_EQ(flag, -(1 << size) | 1);
    MPIX_Comm_get_failed(world, &failed);
    MPI_Comm_group(world, &everyone);
    MPI_Group_translate_ranks(failed, 1, &(int){0}, everyone, &count);
    CHECK_EQ(count, 0);
    MPIX_Comm_ack_failed(world, size, &count);
    CHECK_EQ(count, 1);
    MPIX_Comm_failure_get_acked(world, &failed);
    MPI_Group_size(failed, &count);
    CHECK_EQ(count, 1);
    CHECK_EQ(MPIX_Comm_agree(world, &flag), MPI_SUCCESS);

    MPI_Send(&size, 1, MPI_INT, rank % (size - 1) + 1, 1, world);
    CHECK_EQ(MPI_Wait(&wildcard, MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_EQ(value, size);

    /* Shrinking also drops a rank that has finalized. */
    if (rank != 1) {
        CHECK_EQ(MPIX_Comm_shrink(world, &shrunk), MPI_SUCCESS);
        MPI_Comm_rank(shrunk, &value);
        CHECK_EQ(value, rank - 2);
        CHECK_EQ(MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, shrunk), MPI_SUCCESS);
        CHECK_EQ(count, size - 2);
        puts("recovered");
    }
    MPI_Finalize();
}
