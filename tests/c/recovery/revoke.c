// test: ranks=2,5 abi=both
// test: ranks=4 flags="-launcher fork -hosts a:2,b:2" env=CAMPION_TCP_INTERFACES=lo
#include "check.h"

static int large[1 << 20];

int main(int argc, char **argv) {
    int rank, size, flag, value = 0;
    MPI_Comm comm, fresh, side, inter;
    MPI_Request pending[2], partitioned[8];
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPIX_Comm_is_revoked(comm, &flag);
    CHECK(!flag);

    MPI_Isend(large, 1 << 20, MPI_INT, (rank + 1) % size, 1, comm, &pending[0]);
    MPI_Issend(&rank, 1, MPI_INT, (rank + 1) % size, 2, comm, &pending[1]);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPIX_Comm_revoke(comm);
    CHECK_ERROR(MPI_Recv(&value, 1, MPI_INT, 0, 3, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED, "revoked");
    for (int i = 0; i < 2; i++) CHECK_ERROR(MPI_Wait(&pending[i], MPI_STATUS_IGNORE), MPIX_ERR_REVOKED, "revoked");
    CHECK_ERROR(MPI_Send(&value, 1, MPI_INT, (rank + 1) % size, 3, comm), MPIX_ERR_REVOKED, "revoked");
    CHECK_ERROR(MPI_Iprobe(0, 2, comm, &flag, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED, "revoked");
    CHECK_ERROR(MPI_Barrier(comm), MPIX_ERR_REVOKED, "revoked");
    MPIX_Comm_is_revoked(comm, &flag);
    CHECK(flag);

    /* So do the operations that need no other rank. */
    CHECK_ERROR(MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, 3, comm), MPIX_ERR_REVOKED, "revoked");
    CHECK_ERROR(MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 3, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED, "revoked");
    MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &side);
    MPIX_Comm_revoke(side);
    CHECK_ERROR(MPI_Barrier(side), MPIX_ERR_REVOKED, "revoked");
    CHECK_EQ(MPIX_Comm_shrink(side, &fresh), MPI_SUCCESS);
    CHECK(!MPI_Barrier(fresh) && !MPI_Comm_free(&fresh) && !MPI_Comm_free(&side));

    /* Agreement and shrinking still work, several at once too, and other communicators are untouched. */
    flag = ~(1 << rank);
    MPIX_Comm_iagree(comm, &flag, &pending[0]);
    MPIX_Comm_ishrink(comm, &fresh, &pending[1]);
    for (int i = 1; i >= 0; i--) CHECK_EQ(MPI_Wait(&pending[i], MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_EQ(flag, -(1 << size));
    CHECK_EQ(MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_MAX, fresh), MPI_SUCCESS);
    CHECK_EQ(value, size - 1);
    MPI_Comm_free(&comm);

    MPI_Comm_split(fresh, rank % 2, 0, &side);
    MPI_Intercomm_create(side, 0, fresh, 1 - rank % 2, 0, &inter);
    /* The revocation must reach the intercommunicator itself, and not just one of these. */
    for (int i = 0; i < 8; i++) MPI_Precv_init(large, 1, 1, MPI_INT, 0, i, inter, MPI_INFO_NULL, &partitioned[i]);
    MPI_Barrier(fresh);
    if (rank == 1) MPIX_Comm_revoke(inter);
    CHECK_ERROR(MPI_Recv(&value, 1, MPI_INT, 0, 3, inter, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED, "revoked");
    for (int i = 0; i < 8; i++) MPI_Request_free(&partitioned[i]);
    CHECK_ERROR(MPI_Barrier(inter), MPIX_ERR_REVOKED, "revoked");
    flag = 1 << rank % 2;
    CHECK_EQ(MPIX_Comm_agree(inter, &flag), MPI_SUCCESS);
    CHECK_EQ(flag, 2 >> rank % 2);
    CHECK_EQ(MPIX_Comm_shrink(inter, &comm), MPI_SUCCESS);
    CHECK_EQ(MPI_Allreduce(&(int){1}, &value, 1, MPI_INT, MPI_SUM, comm), MPI_SUCCESS);
    CHECK_EQ(value, (size + rank % 2) / 2);
    MPI_Finalize();
}
