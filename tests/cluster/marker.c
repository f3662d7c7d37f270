/* Passes a marker from one process to another, in a short, an eager and a long message, and has the receiver print
   it. The two are a job, or with the argument `accept` or `connect`, jobs that meet at a port. */
#include "../c/check.h"
#include <unistd.h>

enum { LONGEST = 1200000 };
static char text[LONGEST], got[LONGEST];

int main(int argc, char **argv) {
    /* It is in no variable or argument, which a scheduler would send in the clear. */
    const char *marker = "unmistakable-words";
    char port[MPI_MAX_PORT_NAME];
    int rank, is_receiver, other;
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(comm, &rank), is_receiver = rank, other = !rank;
    if (argc > 1 && !strcmp(argv[1], "accept")) {
        MPI_Open_port(MPI_INFO_NULL, port), MPI_Publish_name("marker", MPI_INFO_NULL, port);
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &comm), other = 0;
        MPI_Unpublish_name("marker", MPI_INFO_NULL, port), MPI_Close_port(port);
    } else if (argc > 1) {
        MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
        while (MPI_Lookup_name("marker", MPI_INFO_NULL, port) != MPI_SUCCESS) usleep(10000);
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &comm), is_receiver = 1, other = 0;
    }
    for (int k = 0; k < LONGEST; k++) text[k] = marker[k % strlen(marker)];
    for (int k = 0; k < 3; k++) {
        int len = (int[]){100, 20000, LONGEST}[k];
        if (is_receiver) MPI_Recv(got, len, MPI_CHAR, other, 0, comm, MPI_STATUS_IGNORE);
        else MPI_Send(text, len, MPI_CHAR, other, 0, comm);
        if (is_receiver && memcmp(got, text, len)) FAIL("wrong data");
    }
    if (is_receiver) printf("passed %s\n", marker);
    if (comm != MPI_COMM_WORLD) MPI_Comm_disconnect(&comm);
    return MPI_Finalize();
}
