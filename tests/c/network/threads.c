/* Four threads on one communicator each bounce an id and a separate array as one message. The
 * array is overwritten as soon as its send returns, and the counters show that it is not staged. */
// test: networks=tcp,ofi,strict
#include "check.h"
#include <pthread.h>
#include <stdint.h>
#include <time.h>

enum { THREADS = 4, ROUNDS = 20, FLOATS = 128 << 10 };
static int rank;

static void *bounce(void *argument) {
    int thread = (intptr_t)argument, id = -1;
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

static MPI_T_pvar_handle start_counter(MPI_T_pvar_session session, const char *name) {
    int index, count;
    MPI_T_pvar_handle handle;
    CHECK_EQ(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index), MPI_SUCCESS);
    MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count);
    MPI_T_pvar_start(session, handle);
    return handle;
}

int main(int argc, char **argv) {
    int level;
    pthread_t threads[THREADS];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_T_pvar_session session;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle staging = start_counter(session, "network_staged_bytes");
    MPI_T_pvar_handle fetching = start_counter(session, "network_direct_bytes");
    clock_t start = clock();
    for (intptr_t thread = 0; thread < THREADS; thread++) pthread_create(&threads[thread], NULL, bounce, (void *)thread);
    for (int thread = 0; thread < THREADS; thread++) pthread_join(threads[thread], NULL);
    unsigned long long staged, direct, messages = THREADS * ROUNDS / 2;
    MPI_T_pvar_read(session, staging, &staged);
    MPI_T_pvar_read(session, fetching, &direct);
    printf("rank %d: %llu bytes direct, %llu staged, %.3f s of CPU\n", rank, direct, staged,
           (double)(clock() - start) / CLOCKS_PER_SEC);
    CHECK_EQ(direct, messages * (sizeof(int) + FLOATS * sizeof(float)));
    /* Only the RTS frames, each with 256 bytes for probes to see, and their answers. */
    CHECK(staged > 0 && staged < messages * 512);
    MPI_T_finalize();
    MPI_Finalize();
}
