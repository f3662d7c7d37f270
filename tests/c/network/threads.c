/* Four threads on one communicator bounce ids and separate arrays, each pair as one message. The receiver peeks at
 * the id, which decides where the array goes. The counters show that neither is staged. */
// test: networks=tcp,ofi,strict
#include "counters.h"
#include <pthread.h>
#include <stdint.h>

enum { THREADS = 4, ROUNDS = 20, FLOATS = 128 << 10, ROWS = 3 };
static int rank;

static MPI_Datatype both(int *id, float *array) {
    MPI_Aint where[2];
    MPI_Datatype type;
    MPI_Get_address(id, &where[0]);
    MPI_Get_address(array, &where[1]);
    MPI_Type_create_struct(2, (int[]){1, FLOATS}, where, (MPI_Datatype[]){MPI_INT, MPI_FLOAT}, &type);
    MPI_Type_commit(&type);
    return type;
}

static void *bounce(void *argument) {
    int thread = (intptr_t)argument;
    float(*rows)[FLOATS] = malloc(ROWS * sizeof *rows);
    for (int round = 0; round < ROUNDS; round++) {
        int wanted = thread * ROUNDS + round, id = -1, peeked;
        MPI_Datatype type;
        MPI_Message message;
        if (round % 2 == rank) {
            id = wanted;
            for (int at = 0; at < FLOATS; at++) rows[0][at] = wanted + at;
            MPI_Send(MPI_BOTTOM, 1, type = both(&id, rows[0]), 1 - rank, thread, MPI_COMM_WORLD);
            memset(rows[0], 0xff, sizeof *rows);
        } else {
            MPI_Mprobe(1 - rank, thread, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
            MPIX_Mpeek(&peeked, 1, MPI_INT, message, MPI_STATUS_IGNORE);
            CHECK_EQ(peeked, wanted);
            MPI_Mrecv(MPI_BOTTOM, 1, type = both(&id, rows[peeked % ROWS]), &message, MPI_STATUS_IGNORE);
            CHECK_EQ(id, wanted);
            for (int at = 0; at < FLOATS; at++) CHECK(rows[id % ROWS][at] == wanted + at);
        }
        MPI_Type_free(&type);
    }
    free(rows);
    return NULL;
}

int main(int argc, char **argv) {
    int level;
    pthread_t threads[THREADS];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    counted("network_staged_bytes"), counted("network_direct_bytes");
    for (intptr_t thread = 0; thread < THREADS; thread++) pthread_create(&threads[thread], NULL, bounce, (void *)thread);
    for (int thread = 0; thread < THREADS; thread++) pthread_join(threads[thread], NULL);
    unsigned long long staged = counted("network_staged_bytes"), direct = counted("network_direct_bytes");
    unsigned long long messages = THREADS * ROUNDS / 2;
    printf("rank %d: %llu bytes direct, %llu staged\n", rank, direct, staged);
    CHECK_EQ(direct, messages * (sizeof(int) + FLOATS * sizeof(float)));
    /* Only the RTS frames, each with 256 bytes for probes to see, and their answers. */
    CHECK(staged > 0 && staged < messages * 512);
    MPI_Finalize();
}
