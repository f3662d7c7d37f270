// A server for many clients, in three ways, timed side by side.
// Rank 0 squares the numbers that the other ranks send. Usage: server [questions for each client]
// test: ranks=4 cflags=-pthread expect="threads:"
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define EXPECT(condition) ((condition) ? 0 : (fputs("wrong: " #condition "\n", stderr), MPI_Abort(WORLD, 1)))

enum { QUESTION, ANSWER, DONE };
static int rank, size;

static void client(long questions) {
    for (long number = rank, square; number < rank + questions; number++) {
        MPI_Send(&number, 1, MPI_LONG, 0, QUESTION, WORLD);
        MPI_Recv(&square, 1, MPI_LONG, 0, ANSWER, WORLD, MPI_STATUS_IGNORE);
        EXPECT(square == number * number);
    }
    MPI_Send(NULL, 0, MPI_LONG, 0, DONE, WORLD);
}

static void answer(long number, int client) {
    long square = number * number;
    MPI_Send(&square, 1, MPI_LONG, client, ANSWER, WORLD);
}

static int was_cancelled(const MPI_Status *status) {
    int cancelled;
    MPI_Test_cancelled(status, &cancelled);
    return cancelled;
}

// One receive for everyone. Each way returns the number of questions that it has answered.
static long wildcard(void) {
    long number, answered = 0;
    for (int clients = size - 1; clients > 0;) {
        MPI_Status status;
        MPI_Recv(&number, 1, MPI_LONG, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        if (status.MPI_TAG == DONE) clients--;
        else answer(number, status.MPI_SOURCE), answered++;
    }
    return answered;
}

// A receive for each client, and at index 0 one for their farewells.
static long waitany(void) {
    long numbers[size], answered = 0;
    MPI_Request receives[size];
    MPI_Status status;
    for (int i = 0; i < size; i++)
        MPI_Recv_init(&numbers[i], 1, MPI_LONG, i ? i : MPI_ANY_SOURCE, i ? QUESTION : DONE, WORLD, &receives[i]);
    MPI_Startall(size, receives);
    for (int clients = size - 1, i; clients > 0;) {
        MPI_Waitany(size, receives, &i, &status);
        if (i == 0) clients--;
        else answer(numbers[i], i), answered++;
        MPI_Start(&receives[i]);
    }
    for (int i = 0; i < size; i++) {
        MPI_Cancel(&receives[i]);
        MPI_Wait(&receives[i], &status);
        EXPECT(was_cancelled(&status));
        MPI_Request_free(&receives[i]);
    }
    return answered;
}

typedef struct {
    pthread_t thread;
    int client, stop;
    long answered;
} Servant;

static void *serve(void *argument) {
    Servant *self = argument;
    for (long number;; self->answered++) {
        int stopped;
        MPIX_Recv_until(&number, 1, MPI_LONG, self->client, QUESTION, WORLD, self->stop, &stopped, MPI_STATUS_IGNORE);
        if (stopped) return NULL;
        answer(number, self->client);
    }
}

// A thread for each client. This one hears the farewells, and then interrupts the others.
static long threads(void) {
    Servant servants[size];
    long answered = 0;
    int stop;
    MPIX_Interrupt_create(&stop);
    for (int client = 1; client < size; client++) {
        servants[client] = (Servant){.client = client, .stop = stop};
        pthread_create(&servants[client].thread, NULL, serve, &servants[client]);
    }
    for (int clients = size - 1; clients > 0; clients--)
        MPI_Recv(NULL, 0, MPI_LONG, MPI_ANY_SOURCE, DONE, WORLD, MPI_STATUS_IGNORE);
    MPIX_Interrupt_raise(stop);
    for (int client = 1; client < size; client++) {
        pthread_join(servants[client].thread, NULL);
        answered += servants[client].answered;
    }
    MPIX_Interrupt_free(&stop);
    return answered;
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    EXPECT(provided == MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    long questions = argc > 1 ? atol(argv[1]) : 200;

    const char *names[] = {"wildcard", "waitany", "threads"};
    long (*ways[])(void) = {wildcard, waitany, threads};
    for (int way = 0; way < 3; way++) {
        MPI_Barrier(WORLD);
        double start = MPI_Wtime();
        if (rank == 0) {
            long answered = ways[way]();
            EXPECT(answered == questions * (size - 1));
            printf("%8s: %9.0f answers a second\n", names[way], answered / (MPI_Wtime() - start));
        } else {
            client(questions);
        }
    }
    MPI_Finalize();
}
