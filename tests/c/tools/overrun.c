/* Sends a message in a given way, into a buffer that lacks so many bytes. sanitizers.sh has them find that. */
// test: args="inline 12 0" networks=none
#include "check.h"

int main(int argc, char **argv) {
    int rank, index, len = atoi(argv[2]);
    char counter[32];
    unsigned long long sent;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    MPI_Request request;
    MPI_Init(NULL, NULL), MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    snprintf(counter, sizeof counter, "messages_%s", argv[1]);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &index), MPI_T_pvar_get_index(counter, MPI_T_PVAR_CLASS_COUNTER, &index);
    MPI_T_pvar_session_create(&session), MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &index);
    char *bytes = calloc(len - (rank ? atoi(argv[3]) : 0), 1);
    if (rank == 1) MPI_Irecv(bytes, len, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_T_pvar_start(session, handle), MPI_Send(bytes, len, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        CHECK(!MPI_T_pvar_read(session, handle, &sent) && sent == 1);
    } else {
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    free(bytes);
    return MPI_T_finalize(), MPI_Finalize();
}
