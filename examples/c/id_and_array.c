// An id and an array in one message, in three ways, of which two are standard MPI.
// Threads on every rank but 0 send arrays to rank 0, in any order, which files each under its id without
// copying it. The same arrays without ids give the speed to compare with. Usage: id_and_array [KiB] [rounds]
// test: ranks=3 cflags=-pthread expect="with_id:"
// test: ranks=3 cflags=-pthread env=CAMPION_SINGLE_COPY=0
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define EXPECT(condition) ((condition) ? 0 : (fputs("wrong: " #condition "\n", stderr), MPI_Abort(WORLD, 1)))

enum { THREADS = 3 };
static enum { PLAIN, STRUCT, TAG, WITH_ID, WAYS } way;
static int length, rounds;
// One for each id. A sender fills its own, and rank 0 receives them all.
static double **rows;

// A datatype for an id and an array wherever they are, for use with MPI_BOTTOM.
static MPI_Datatype id_and_array(int *id, double *array) {
    MPI_Aint addresses[2];
    MPI_Datatype both;
    MPI_Get_address(id, &addresses[0]);
    MPI_Get_address(array, &addresses[1]);
    MPI_Type_create_struct(2, (int[]){1, length}, addresses, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &both);
    MPI_Type_commit(&both);
    return both;
}

static void *produce(void *argument) {
    int id = (int)(intptr_t)argument;
    MPI_Datatype both = id_and_array(&id, rows[id]);
    for (int round = 0; round < rounds; round++) {
        if (way == WITH_ID) MPIX_Send_with_id(id, rows[id], length, MPI_DOUBLE, 0, 0, WORLD);
        else if (way == STRUCT) MPI_Send(MPI_BOTTOM, 1, both, 0, 0, WORLD);
        else MPI_Send(rows[id], length, MPI_DOUBLE, 0, way == TAG ? id : 0, WORLD);
    }
    MPI_Type_free(&both);
    return NULL;
}

// Standard MPI. The array lands in a spare row, which then changes places with the id's.
static void receive_struct(double **spare) {
    int id;
    double *landed = *spare;
    MPI_Datatype both = id_and_array(&id, landed);
    MPI_Recv(MPI_BOTTOM, 1, both, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&both);
    *spare = rows[id];
    rows[id] = landed;
}

// Standard MPI, for an id that fits in a tag.
static void receive_by_tag(void) {
    MPI_Message message;
    MPI_Status status;
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
    MPI_Mrecv(rows[status.MPI_TAG], length, MPI_DOUBLE, &message, MPI_STATUS_IGNORE);
}

// Says where an array lands. NULL refuses it.
static void *row_of(MPI_Count id, MPI_Count count, void *all) { return count <= length ? ((double **)all)[id] : NULL; }

// Campion's own call, for any 64-bit id.
static void receive_with_id(void) {
    MPI_Count id;
    MPIX_Recv_with_id(&id, row_of, rows, MPI_DOUBLE, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
}

static void collect(int ids) {
    const char *names[] = {"plain", "struct", "tag", "with_id"};
    size_t bytes = length * sizeof(double);
    double *spare = memset(malloc(bytes), 0xff, bytes);
    for (int id = 0; id < ids; id++) memset(rows[id], 0xff, bytes);
    MPI_Barrier(WORLD);
    double start = MPI_Wtime();
    for (int turn = 0; turn < ids * rounds; turn++) {
        if (way == STRUCT) receive_struct(&spare);
        else if (way == TAG) receive_by_tag();
        else if (way == WITH_ID) receive_with_id();
        else MPI_Recv(rows[turn % ids], length, MPI_DOUBLE, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    }
    printf("%7s: %6.0f MB/s\n", names[way], 1e-6 * ids * rounds * bytes / (MPI_Wtime() - start));
    for (int id = 0; id < ids; id++) {
        double first = way == PLAIN ? rows[id][0] : (double)id * length;
        for (int i = 0; i < length; i++) EXPECT(rows[id][i] == first + i);
    }
    free(spare);
}

int main(int argc, char **argv) {
    int provided, rank, size;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    EXPECT(provided == MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    length = (argc > 1 ? atoi(argv[1]) : 256) * (1024 / sizeof(double));
    rounds = argc > 2 ? atoi(argv[2]) : 4;

    int ids = (size - 1) * THREADS, first = rank ? (rank - 1) * THREADS : 0, end = rank ? rank * THREADS : ids;
    rows = calloc(ids, sizeof *rows);
    for (int id = first; id < end; id++) {
        rows[id] = malloc(length * sizeof(double));
        for (int i = 0; i < length; i++) rows[id][i] = (double)id * length + i;
    }
    for (way = PLAIN; way < WAYS; way++) {
        if (rank == 0) {
            collect(ids);
            continue;
        }
        pthread_t threads[THREADS];
        MPI_Barrier(WORLD);
        for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, produce, (void *)(intptr_t)(first + i));
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    }
    for (int id = first; id < end; id++) free(rows[id]);
    free(rows);
    MPI_Finalize();
}
