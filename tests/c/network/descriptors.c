/* What Campion opens closes on exec, a job on one host opens no network port, and running out of
 * descriptors is mended if the hard limit allows and explained if not. */
// test: args=ports expect="network sockets: 0" networks=none
// test: args=ports networks=tcp reject="network sockets: 0"
// test: args=soft networks=tcp
// test: args=hard networks=tcp status=nonzero expect="ulimit -Hn"
#include "check.h"
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>

enum { LIMIT = 200 };

int main(int argc, char **argv) {
    int rank, value = 0, inherited[LIMIT], sockets = 0;
    for (int fd = 0; fd < LIMIT; fd++) inherited[fd] = fcntl(fd, F_GETFD) >= 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(argv[1], "ports") != 0) {
        CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, strcmp(argv[1], "hard") ? 2 * LIMIT : LIMIT}), 0);
        while (open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0) continue;
    }
    char *large = calloc(1, 1 << 20);
    MPI_Sendrecv(&rank, 1, MPI_INT, 1 - rank, 0, &value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(value, 1 - rank);
    MPI_Sendrecv_replace(large, 1 << 20, MPI_BYTE, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    for (int fd = 0; fd < LIMIT; fd++) {
        int family = 0;
        if (inherited[fd] || fcntl(fd, F_GETFD) < 0) continue;
        CHECK(fcntl(fd, F_GETFD) & FD_CLOEXEC);
        getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
        sockets += family == AF_INET || family == AF_INET6;
    }
    printf("network sockets: %d\n", sockets);
    MPI_Finalize();
}
