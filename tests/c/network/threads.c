/* Four threads on one communicator each bounce an id and a separate array as one message. The
 * array is overwritten as soon as its send returns. */
// test: networks=tcp,ofi,strict
#include "check.h"
#include <pthread.h>
#include <stdint.h>

enum { THREADS = 4, ROUNDS = 20, FLOATS = 128 << 10 };
static int rank;

static void *bounce(void *argument) {
    int thread = (intptr_t)argument, id;
    float *array = malloc(FLOATS * sizeof *array);
    MPI_Aint where[2];
    MPI_Datatype both;
    MPI_Get_address(&id, &where[0]);
    MPI_Get_address(array, &where[1]);
    MPI_Type_create_struct(2, (int[]){1, FLOATS}, where, (MPI_Datatype[]){MPI_INT, MPI_FLOAT}, &both);
    MPI_Type_commit(&both);
    for (int round = 0; round < ROUNDS; round++) {
        int wanted = thread * ROUNDS + round;
        if (round % 2 == rank) {
            id = wanted;
            for (int at = 0; at < FLOATS; at++) array[at] = wanted + at;
            MPI_Send(MPI_BOTTOM, 1, both, 1 - rank, thread, MPI_COMM_WORLD);
            memset(array, 0xff, FLOATS * sizeof *array);
        } else {
            MPI_Recv(MPI_BOTTOM, 1, both, 1 - rank, thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(id, wanted);
            for (int at = 0; at < FLOATS; at++) CHECK(array[at] == wanted + at);
        }
    }
    MPI_Type_free(&both);
    free(array);
    return NULL;
}

int main(int argc, char **argv) {
    int level;
    pthread_t threads[THREADS];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (intptr_t thread = 0; thread < THREADS; thread++) pthread_create(&threads[thread], NULL, bounce, (void *)thread);
    for (int thread = 0; thread < THREADS; thread++) pthread_join(threads[thread], NULL);
    MPI_Finalize();
}
