/* A program that compares codes with the classes, as most published ones do, recovers. */
// test: ranks=3 abi=all flags=--survive expect=recovered
// test: ranks=1 abi=all expect=intolerant
#include "check.h"
#include <mpi-ext.h>
#include <signal.h>

#if !OMPI_HAVE_MPI_EXT_FTMPI || !OMPI_HAVE_MPIX_COMM_ISHRINK
#error "mpi-ext.h does not announce fault tolerance"
#endif

static int told;

static void handler(MPI_Comm *comm, int *code, ...) { told = *code; }

int main(void) {
    int rank, value = 0, *tolerates, flag;
    MPI_Comm world = MPI_COMM_WORLD, shrunk;
    MPI_Errhandler errors;
    MPI_Request request, wildcard;
    MPI_Status status;
    MPI_Init(NULL, NULL), MPI_Comm_rank(world, &rank);
    CHECK(!MPI_Comm_get_attr(world, MPIX_FT, &tolerates, &flag) && flag && MPI_FT == MPIX_FT);
    if (!*tolerates) return puts("intolerant"), MPI_Finalize();
    MPI_Comm_create_errhandler(handler, &errors), MPI_Comm_set_errhandler(world, errors), MPI_Errhandler_free(&errors);
    if (rank == 0) raise(SIGKILL);

    CHECK(MPI_Recv(&value, 1, MPI_INT, 0, 0, world, &status) == MPIX_ERR_PROC_FAILED && told == MPI_ERR_PROC_FAILED);
    CHECK_ERROR(told, MPIX_ERR_PROC_FAILED, "MPI_Recv: rank 0");
    CHECK_EQ(MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_SUM, world), MPIX_ERR_PROC_FAILED);
    told = 0, MPI_Irecv(&value, 1, MPI_INT, 0, 0, world, &request);
    CHECK_EQ(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
    CHECK(status.MPI_ERROR == MPIX_ERR_PROC_FAILED && told == MPIX_ERR_PROC_FAILED);
    MPI_Irecv(&value, 1, MPI_INT, 0, 0, world, &request);
    CHECK_EQ(MPI_Waitall(1, &request, MPI_STATUSES_IGNORE), MPIX_ERR_PROC_FAILED);
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, world, &wildcard);
    CHECK_EQ(MPI_Wait(&wildcard, &status), MPI_ERR_PROC_FAILED_PENDING);
    MPI_Cancel(&wildcard), MPI_Wait(&wildcard, &status);
    CHECK_EQ(MPIX_Comm_agree(world, &flag), MPIX_ERR_PROC_FAILED);

    if (rank == 1) MPIX_Comm_revoke(world);
    CHECK_EQ(MPI_Recv(&value, 1, MPI_INT, 3 - rank, 0, world, &status), MPI_ERR_REVOKED);
    /* Other errors between them keep their own texts. */
    int other = MPI_Send(&value, 1, MPI_INT, 9, 0, world);
    CHECK_ERROR(MPI_Barrier(world), MPIX_ERR_REVOKED, "MPI_Barrier");
    CHECK_ERROR(other, MPI_ERR_RANK, "dest is 9");
    CHECK(!MPIX_Comm_shrink(world, &shrunk) && !MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_SUM, shrunk) && value == 3);
    puts("recovered");
    MPI_Comm_free(&shrunk);
    return MPI_Finalize();
}
