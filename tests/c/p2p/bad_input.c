/* Wrong arguments give the standard's class, and a text with the call, the argument and its value. */
// test: ranks=2 abi=both
// test: ranks=2 args=fatal status=nonzero expect="MPI_Send: dest is 7"
#include "pattern.h"

int main(int argc, char **argv) {
    int data[4] = {0}, flag;
    start(MPI_THREAD_SINGLE);
    if (argc > 1) MPI_Send(data, 1, MPI_INT, 7, 0, WORLD);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Request requests[2], stale;
    MPI_Status statuses[2];
    MPI_Datatype loose;
    MPI_Type_contiguous(2, MPI_INT, &loose);

    CHECK_ERROR(MPI_Send(data, 1, MPI_INT, 2, 0, WORLD), MPI_ERR_RANK, "MPI_Send: dest is 2");
    CHECK_ERROR(MPI_Isend(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, requests), MPI_ERR_RANK, "MPI_Isend: dest is -");
    CHECK_ERROR(MPI_Recv(data, 1, MPI_INT, -77, 0, WORLD, statuses), MPI_ERR_RANK, "MPI_Recv: source is -77");
    CHECK_ERROR(MPI_Iprobe(5, 0, WORLD, &flag, statuses), MPI_ERR_RANK, "source is 5");
    CHECK_ERROR(MPI_Ssend(data, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG, "MPI_Ssend: tag is -");
    CHECK_ERROR(MPI_Irecv(data, 1, MPI_INT, 0, -3 - MPI_ANY_TAG, WORLD, requests), MPI_ERR_TAG, "tag is -");
    CHECK_ERROR(MPI_Send(data, -4, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT, "count is -4");
    CHECK_ERROR(MPI_Send(data, 1, loose, 0, 0, WORLD), MPI_ERR_TYPE, "not committed");
    CHECK_ERROR(MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE, "MPI_DATATYPE_NULL");
    MPI_Datatype gaps;
    MPI_Type_vector(2, 1, 2, MPI_INT, &gaps), MPI_Type_commit(&gaps);
    CHECK_ERROR(MPI_Sendrecv("abc", 3, MPI_CHAR, rank, 9, data, 1, gaps, rank, 9, WORLD, statuses), MPI_ERR_TYPE, "inside an element");
    MPI_Comm made = WORLD;
    CHECK(MPI_Cart_create(made, 1, (int[]){3}, data, 0, &made) != MPI_SUCCESS && made == WORLD);
    made = MPI_COMM_SELF;
    CHECK(MPI_Cart_create(WORLD, 1, (int[]){3}, data, 0, &made) != MPI_SUCCESS && made == MPI_COMM_NULL);
    CHECK_ERROR(MPI_Comm_split(WORLD, 0, 0, NULL), MPI_ERR_ARG, "newcomm is a null pointer");
    /* With no items the datatype does not matter. */
    CHECK_EQ(MPI_Isend(NULL, 0, MPI_DATATYPE_NULL, rank, 9, WORLD, requests), MPI_SUCCESS);
    CHECK_EQ(MPI_Irecv(NULL, 0, MPI_DATATYPE_NULL, rank, 9, WORLD, requests + 1), MPI_SUCCESS);
    statuses[1].MPI_ERROR = -1;
    CHECK_EQ(MPI_Waitall(2, requests, statuses), MPI_SUCCESS);
    MPI_Abi_get_version(&flag, &flag);
    CHECK_EQ(statuses[1].MPI_ERROR, flag < 0 ? MPI_SUCCESS : -1);
    CHECK_ERROR(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "null");
    CHECK_ERROR(MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM, "comm is MPI_COMM_NULL");
    CHECK_ERROR(MPI_Send_init(data, 1, MPI_INT, 9, 0, WORLD, requests), MPI_ERR_RANK, "dest is 9");

    MPI_Irecv(data, 1, MPI_INT, rank, 0, WORLD, requests);
    CHECK_ERROR(MPI_Start(requests), MPI_ERR_REQUEST, "not a persistent request");
    stale = requests[0];
    MPI_Send(data, 1, MPI_INT, rank, 0, WORLD);
    MPI_Wait(requests, statuses);
    CHECK_ERROR(MPI_Cancel(&stale), MPI_ERR_REQUEST, "request is 0x");
    CHECK_ERROR(MPI_Waitall(1, &(MPI_Request){stale}, statuses), MPI_ERR_REQUEST, "request is 0x");
    CHECK_ERROR(MPI_Wait(&stale, statuses), MPI_ERR_REQUEST, "request is 0x");

    MPI_Irecv(data, 1, MPI_INT, 1 - rank, 0, WORLD, &requests[0]);
    MPI_Irecv(data + 1, 1, MPI_INT, 1 - rank, 1, WORLD, &requests[1]);
    MPI_Send(data + 2, 1, MPI_INT, 1 - rank, 0, WORLD);
    MPI_Send(data + 2, 2, MPI_INT, 1 - rank, 1, WORLD);
    CHECK_EQ(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK_EQ(statuses[0].MPI_ERROR, MPI_SUCCESS);
    CHECK_ERROR(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE, "sent 8 bytes with tag 1");
    MPI_Finalize();
}
