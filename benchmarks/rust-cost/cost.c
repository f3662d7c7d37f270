// The twin in C of crates/campion/examples/cost.rs.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define STEP __attribute__((noinline)) void

enum { WINDOW = 64 };
static int rank;

STEP step_send(uint64_t *window) {
    for (int i = 0; i < WINDOW; i++) MPI_Send(&window[i], 1, MPI_UINT64_T, 1, 0, WORLD);
}

STEP step_recv(uint64_t *window) {
    for (int i = 0; i < WINDOW; i++) MPI_Recv(&window[i], 1, MPI_UINT64_T, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

STEP step_isend(uint64_t *window) {
    MPI_Request requests[WINDOW];
    for (int i = 0; i < WINDOW; i++) MPI_Isend(&window[i], 1, MPI_UINT64_T, 1, 0, WORLD, &requests[i]);
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
}

STEP step_irecv(uint64_t *window) {
    MPI_Request requests[WINDOW];
    for (int i = 0; i < WINDOW; i++) MPI_Irecv(&window[i], 1, MPI_UINT64_T, 0, 0, WORLD, &requests[i]);
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
}

static void ping_pong(uint64_t rounds) {
    for (uint64_t round = 0, echo; round < rounds; round++) {
        if (rank == 0) MPI_Send(&round, 1, MPI_UINT64_T, 1, 0, WORLD);
        MPI_Recv(&echo, 1, MPI_UINT64_T, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
        if (echo != round) MPI_Abort(WORLD, 1);
        if (rank == 1) MPI_Send(&round, 1, MPI_UINT64_T, 0, 0, WORLD);
    }
}

static void stream(void (*send)(uint64_t *), void (*receive)(uint64_t *), uint64_t rounds, int pause) {
    uint64_t window[WINDOW] = {0};
    for (uint64_t round = 0; round < rounds; round++) {
        if (rank == 0) {
            window[WINDOW - 1] = round;
            send(window);
            MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, WORLD, MPI_STATUS_IGNORE);
        } else {
            if (pause) usleep(pause);
            receive(window);
            if (window[WINDOW - 1] != round) MPI_Abort(WORLD, 1);
            MPI_Send(NULL, 0, MPI_BYTE, 0, 1, WORLD);
        }
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    ping_pong(1000);
    if (argc > 1 && !strcmp(argv[1], "count")) {
        stream(step_send, step_recv, 100, 20000);
        stream(step_isend, step_irecv, 100, 20000);
    } else {
        double start = MPI_Wtime();
        ping_pong(500000);
        double middle = MPI_Wtime();
        stream(step_isend, step_irecv, 50000, 0);
        if (rank == 0) printf("ping-pong %.1f\nstream %.1f\n", (middle - start) * 1e3, (MPI_Wtime() - middle) * 1e9 / 50000 / WINDOW);
    }
    MPI_Finalize();
}
