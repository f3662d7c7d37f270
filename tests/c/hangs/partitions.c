/* A partition that is never made ready, or is made ready late. */
// test: cflags=-pthread args=forgotten status=1 expect="MPI_Pready on partition 1, and 1 more, of its send to rank 1 with tag 7 on MPI_COMM_WORLD"
// test: cflags=-pthread args=polled status=endless env=CAMPION_DEADLOCK_QUIET_SECONDS=1 expect="a loop of tests" expect="rank 0 to send a partition with tag 7"
// test: cflags=-pthread args=late reject=deadlock
// test: cflags=-pthread args=finalized
// test: cflags=-pthread args=revoked
#include "../p2p/pattern.h"
#include <pthread.h>
#include <unistd.h>

static MPI_Request request;
static const char *mode;

static int is(const char *name) { return !strcmp(mode, name); }

static void *finish_late(void *unused) {
    usleep(1200000);
    MPI_Pready_range(1, 2, request);
    return NULL;
}

static void send(MPI_Comm comm) {
    int parts[3] = {5, 6, 7};
    pthread_t thread;
    if (is("finalized")) return;
    if (is("revoked")) return (void)MPIX_Comm_revoke(comm), (void)MPI_Barrier(WORLD);
    MPI_Psend_init(parts, 3, 1, MPI_INT, 1, 7, comm, MPI_INFO_NULL, &request);
    MPI_Start(&request), MPI_Pready(0, request);
    if (is("polled")) MPI_Barrier(WORLD);
    if (is("late")) pthread_create(&thread, NULL, finish_late, NULL);
    MPI_Wait(&(MPI_Request){request}, MPI_STATUS_IGNORE);
    pthread_join(thread, NULL), MPI_Request_free(&request);
}

static void receive(MPI_Comm comm) {
    int parts[3];
    MPI_Precv_init(parts, 3, 1, MPI_INT, 0, 7, comm, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    for (int flag = !is("polled"); !flag; usleep(500)) MPI_Parrived(request, 2, &flag);
    int code = MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (is("finalized")) CHECK_ERROR(code, MPIX_ERR_PROC_FINALIZED, "the partitioned receive with tag 7");
    if (is("revoked")) {
        CHECK_ERROR(code, MPIX_ERR_REVOKED, "revoked");
        MPI_Barrier(WORLD);
    }
    if (is("late")) CHECK_EQ(parts[2], 7);
    MPI_Request_free(&request);
}

int main(int argc, char **argv) {
    MPI_Comm comm = WORLD;
    mode = argv[1];
    start(MPI_THREAD_MULTIPLE);
    if (is("finalized") || is("revoked")) MPI_Comm_dup(WORLD, &comm), MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    rank == 0 ? send(comm) : receive(comm);
    MPI_Finalize();
}
