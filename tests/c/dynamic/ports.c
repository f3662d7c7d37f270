// Ports, names and joining, within one job.
// test: ranks=4 abi=both
// test: ranks=3 env=CAMPION_NAME_FOLDER=names
#include "check.h"
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int rank, size;

static void errors(void) {
    char port[MPI_MAX_PORT_NAME], found[MPI_MAX_PORT_NAME];
    MPI_Comm other;
    MPI_Info hurry;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Comm_connect("nonsense", MPI_INFO_NULL, 0, MPI_COMM_SELF, &other), MPI_ERR_PORT, "nonsense");
    CHECK_ERROR(MPI_Lookup_name("nobody", MPI_INFO_NULL, found), MPI_ERR_NAME, "nobody");

    CHECK_EQ(MPI_Open_port(MPI_INFO_NULL, port), MPI_SUCCESS);
    CHECK_ERROR(MPI_Comm_accept(port, MPI_INFO_NULL, 1, MPI_COMM_SELF, &other), MPI_ERR_ROOT, "root");
    CHECK_ERROR(MPI_Unpublish_name("a/b", MPI_INFO_NULL, port), MPI_ERR_SERVICE, "a/b");
    CHECK_EQ(MPI_Publish_name("a/b", MPI_INFO_NULL, port), MPI_SUCCESS);
    CHECK_ERROR(MPI_Publish_name("a/b", MPI_INFO_NULL, port), MPI_ERR_SERVICE, "already");
    CHECK_ERROR(MPI_Unpublish_name("a/b", MPI_INFO_NULL, "x"), MPI_ERR_SERVICE, "another port");
    CHECK_EQ(MPI_Unpublish_name("a/b", MPI_INFO_NULL, port), MPI_SUCCESS);

    MPI_Info_create(&hurry);
    MPI_Info_set(hurry, "timeout", "0.05");
    CHECK_ERROR(MPI_Comm_connect(port, hurry, 0, MPI_COMM_SELF, &other), MPI_ERR_PORT, "timeout");
    MPI_Info_free(&hurry);
    CHECK_EQ(MPI_Close_port(port), MPI_SUCCESS);
    CHECK_ERROR(MPI_Close_port(port), MPI_ERR_PORT, "not a port");
    CHECK_ERROR(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other), MPI_ERR_PORT, "not a port");
    CHECK_ERROR(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other), MPI_ERR_PORT, "closed");
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
}

static int swap_ranks(MPI_Comm *other) {
    int theirs;
    MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &theirs, 1, MPI_INT, 0, 0, *other, MPI_STATUS_IGNORE);
    MPI_Comm_disconnect(other);
    return theirs;
}

/* All clients call at once, and each is accepted once. */
static void serve_many(void) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm other;
    if (rank == 0) {
        int served = 0;
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name("server", MPI_INFO_NULL, port);
        MPI_Barrier(MPI_COMM_WORLD);
        for (int client = 1; client < size; client++) {
            MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
            served += 1 << swap_ranks(&other);
        }
        CHECK_EQ(served, (1 << size) - 2);
        MPI_Unpublish_name("server", MPI_INFO_NULL, port);
        MPI_Close_port(port);
    } else {
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Lookup_name("server", MPI_INFO_NULL, port);
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
        CHECK_EQ(swap_ranks(&other), 0);
    }
}

/* The socket is the program's again afterwards. */
static void join(void) {
    struct sockaddr_un address = {AF_UNIX, "socket"};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    char letter;
    MPI_Comm other;
    if (rank == 0) unlink(address.sun_path);
    if (rank == 0) CHECK(!bind(fd, (void *)&address, sizeof address) && !listen(fd, 1));
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank > 1) return;
    CHECK(rank == 0 ? (fd = accept(fd, NULL, NULL)) >= 0 : !connect(fd, (void *)&address, sizeof address));
    MPI_Comm_join(fd, &other);
    CHECK(write(fd, "x", 1) == 1 && read(fd, &letter, 1) == 1 && letter == 'x');
    CHECK_EQ(swap_ranks(&other), 1 - rank);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0) errors();
    serve_many();
    join();
    return MPI_Finalize();
}
