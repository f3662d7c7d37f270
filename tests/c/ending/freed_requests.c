// Finalizing and disconnecting complete the freed requests that can still be met, and give up the others.
// test: ranks=2,3 args=world abi=both
// test: ranks=3 args=world env=CAMPION_FINALIZE=leave
// test: ranks=3 args=world networks=tcp,ofi
// test: ranks=3 args=world flags="-launcher fork -hosts a,b:2" env=CAMPION_TCP_INTERFACES=lo
// test: ranks=2,3 args=session
// test: ranks=3 args=session networks=tcp
// test: ranks=2,3 args=disconnect
#include "marks.h"

enum { LARGE = 1 << 18, NEVER = 9 };

static int small, wild, persistent, unmet[2], large[LARGE], sent[LARGE];

int main(int argc, char **argv) {
    int rank, size, is_session = !strcmp(argv[1], "session"), is_disconnect = !strcmp(argv[1], "disconnect");
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Request requests[10], *next = requests;
    if (is_session) {
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
        MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    } else {
        MPI_Init(&argc, &argv);
        if (is_disconnect) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    }
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    for (int i = 0; i < LARGE; i++) sent[i] = rank + i + 1;

    if (rank == 0) dawdle();
    MPI_Irecv(&unmet[0], 1, MPI_INT, left, NEVER, comm, next++);
    MPI_Irecv(&unmet[1], 1, MPI_INT, MPI_ANY_SOURCE, NEVER, comm, next++);
    MPI_Irecv(&small, 1, MPI_INT, left, 0, comm, next++);
    MPI_Irecv(large, LARGE, MPI_INT, left, 1, comm, next++);
    MPI_Irecv(&wild, 1, MPI_INT, MPI_ANY_SOURCE, 2, comm, next++);
    MPI_Recv_init(&persistent, 1, MPI_INT, left, 3, comm, next), MPI_Start(next++);
    MPI_Isend(sent, 1, MPI_INT, right, 0, comm, next++);
    MPI_Isend(sent, LARGE, MPI_INT, right, 1, comm, next++);
    MPI_Issend(sent, 1, MPI_INT, right, 2, comm, next++);
    MPI_Isend(sent, 1, MPI_INT, right, 3, comm, next++);
    while (next > requests) MPI_Request_free(--next);

    is_session ? MPI_Session_finalize(&session) : is_disconnect ? MPI_Comm_disconnect(&comm) : MPI_Finalize();
    CHECK_EQ(small, left + 1);
    CHECK_EQ(wild, left + 1);
    CHECK_EQ(persistent, left + 1);
    CHECK(!unmet[0] && !unmet[1]);
    for (int i = 0; i < LARGE; i++) CHECK_EQ(large[i], left + i + 1);
    if (is_disconnect) MPI_Finalize();
}
