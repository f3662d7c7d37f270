/* Microseconds for an id and an array to reach their place on another rank, as half a round trip: by packing both into
 * one buffer and unpacking that, and by MPIX_Send_with_id and MPIX_Recv_with_id. The two ways take turns, and the
 * ratio is the median over the turns, between its quartiles.
 *
 *     mpicc -O2 benchmarks/id_and_array.c -o id_and_array && mpiexec -n 2 ./id_and_array
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
enum { IDS = 2, TURNS = 61, LONGEST = 16 << 20, ID = sizeof(MPI_Count) };
static const double TURN_SECONDS = 0.001;
static char *rows[IDS], *packed;
static int rank;

static void *row_of(MPI_Count id, MPI_Count count, void *state) { return id >= 0 && id < IDS && count <= LONGEST ? rows[id] : NULL; }

static void give(int copies, MPI_Count id, int bytes) {
    if (copies) {
        memcpy(packed, &id, ID);
        memcpy(packed + ID, rows[id], bytes);
        MPI_Send(packed, ID + bytes, MPI_BYTE, !rank, 0, WORLD);
    } else {
        MPIX_Send_with_id(id, rows[id], bytes, MPI_BYTE, !rank, 0, WORLD);
    }
}

/* Neither way knows the length beforehand. */
static MPI_Count take(int copies) {
    MPI_Count id;
    if (copies) {
        MPI_Status status;
        int bytes;
        MPI_Recv(packed, ID + LONGEST, MPI_BYTE, !rank, 0, WORLD, &status);
        MPI_Get_count(&status, MPI_BYTE, &bytes);
        memcpy(&id, packed, ID);
        memcpy(row_of(id, bytes - ID, NULL), packed + ID, bytes - ID);
    } else {
        MPIX_Recv_with_id(&id, row_of, NULL, MPI_BYTE, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    }
    return id;
}

/* Rank 0's array goes out under id 0 and comes back under id 1. */
static double one_way(int copies, int bytes, int trips) {
    static char stamp;
    if (rank == 0) rows[0][0] = rows[0][bytes - 1] = ++stamp;
    MPI_Barrier(WORLD);
    double start = MPI_Wtime();
    for (int trip = 0; trip < trips; trip++) {
        if (rank == 0) give(copies, 0, bytes), take(copies);
        else give(copies, 1 - take(copies), bytes);
    }
    double seconds = (MPI_Wtime() - start) / (2 * trips);
    if (rank == 0 && memcmp(rows[0], rows[1], bytes)) fputs("the array came back changed\n", stderr), MPI_Abort(WORLD, 1);
    return seconds;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv) {
    int ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    if (ranks != 2) fputs("run this on two ranks\n", stderr), MPI_Abort(WORLD, 2);
    packed = memset(malloc(ID + LONGEST), 1, ID + LONGEST);
    for (int id = 0; id < IDS; id++) rows[id] = rank && id ? rows[0] : memset(malloc(LONGEST), 2 + id + 2 * rank, LONGEST);
    if (rank == 0) printf("%9s %10s %10s %6s  quartiles\n", "bytes", "copying", "with_id", "ratio");
    for (int bytes = 8; bytes <= LONGEST; bytes *= 2) {
        one_way(0, bytes, 2), one_way(1, bytes, 2);
        int trips = 1 + TURN_SECONDS / 2 / one_way(1, bytes, bytes < 65536 ? 50 : 1), turns = bytes > 1 << 20 ? TURNS / 4 : TURNS;
        MPI_Bcast(&trips, 1, MPI_INT, 0, WORLD);
        double seconds[3][TURNS];
        for (int turn = 0; turn < turns; turn++) {
            for (int step = 0; step < 2; step++) seconds[(turn + step) % 2][turn] = one_way((turn + step) % 2, bytes, trips);
            seconds[2][turn] = seconds[0][turn] / seconds[1][turn];
        }
        for (int column = 0; column < 3; column++) qsort(seconds[column], turns, sizeof(double), ascending);
        if (rank == 0)
            printf("%9d %10.3f %10.3f %6.2f  %.2f to %.2f\n", bytes, 1e6 * seconds[1][turns / 2], 1e6 * seconds[0][turns / 2],
                   seconds[2][turns / 2], seconds[2][turns / 4], seconds[2][3 * turns / 4]);
    }
    MPI_Finalize();
}
