/* One message of as many MiB as the argument says, with a 64-bit count. */
// test: ranks=2 args=9
#include "usage.h"

int main(int argc, char **argv) {
    CHECK_EQ(argc, 2);
    MPI_Count bytes = (atol(argv[1]) << 20) + 8, words = bytes / 8, got;
    unsigned long *data = malloc(bytes);
    MPI_Status status;
    start(MPI_THREAD_SINGLE);
    if (rank == 0) {
        for (MPI_Count k = 0; k < words; k++) data[k] = k * 0x9e3779b97f4a7c15;
        MPI_Send_c(data, bytes, MPI_BYTE, 1, 0, WORLD);
    } else {
        MPI_Recv_c(data, bytes, MPI_BYTE, 0, 0, WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &got);
        CHECK_EQ(got, bytes);
        for (MPI_Count k = 0; k < words; k++) CHECK(data[k] == k * 0x9e3779b97f4a7c15);
        printf("large message: %lld bytes arrived intact\n", (long long)got);
    }
    MPI_Finalize();
}
