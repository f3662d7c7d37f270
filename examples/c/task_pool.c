/* A task pool: counts the primes in an array by splitting it until the pieces are small. */
// test: ranks=1,4 abi=both expect="found 43390 primes"
#include <campion_pool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { NUMBERS = 1 << 19, PRIMES = 43390, PIECE = 1 << 13, TASKS = 2 * NUMBERS / PIECE - 1 };

static int is_prime(int number) {
    for (int divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0) return 0;
    return number >= 2;
}

static void draw(const MPIX_Pool_progress *progress, void *stream) {
    fprintf(stream, "\r[%-40.*s] %d of %d done, %2d running%s", (int)(40 * progress->done / TASKS),
            "########################################", (int)progress->done, TASKS, (int)progress->running,
            progress->done == TASKS ? "\n" : "");
}

static void work(MPIX_Pool pool) {
    MPI_Count id, size;
    const int *numbers;
    int got;
    while (MPIX_Pool_take(pool, &got, &id, &numbers, &size), got) {
        int count = (int)(size / sizeof(int)), primes = 0;
        if (count > PIECE) {
            MPIX_Pool_push(pool, 2 * id, 0, numbers, size / 2);
            MPIX_Pool_push(pool, 2 * id + 1, 0, numbers + count / 2, size / 2);
            MPIX_Pool_finish(pool, NULL, 0);
        } else {
            for (int i = 0; i < count; i++) primes += is_prime(numbers[i]);
            MPIX_Pool_finish(pool, &primes, sizeof primes);
        }
    }
}

static int sum_of_results(MPIX_Pool pool) {
    MPI_Count results, id;
    const int *result;
    int sum = 0;
    MPIX_Pool_get_count(pool, MPIX_POOL_RESULTS, &results);
    for (MPI_Count i = 0; i < results; i++) {
        MPIX_Pool_get_task(pool, MPIX_POOL_RESULTS, i, &id, &result, NULL);
        sum += *result;
    }
    return sum;
}

int main(int argc, char **argv) {
    static int numbers[NUMBERS];
    int rank;
    MPI_Info info;
    MPIX_Pool pool;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Info_create(&info);
    MPI_Info_set(info, "results", rank == 0 ? "true" : "false");
    MPIX_Pool_create(MPI_COMM_WORLD, info, &pool);
    MPI_Info_free(&info);
    if (rank == 0) {
        /* A rank writes to a pipe, so mpiexec says when that leads to a terminal. */
        if (getenv("CAMPION_TERMINAL") || isatty(STDERR_FILENO)) MPIX_Pool_on_progress(pool, draw, stderr);
        for (int i = 0; i < NUMBERS; i++) numbers[i] = i;
        MPIX_Pool_push(pool, 1, 0, numbers, sizeof numbers);
    }

    work(pool);

    MPI_Count done;
    MPIX_Pool_get_count(pool, MPIX_POOL_DONE, &done);
    int primes = sum_of_results(pool);
    if (rank == 0) printf("%d tasks found %d primes below %d\n", (int)done, primes, NUMBERS);
    MPIX_Pool_free(&pool);
    MPI_Finalize();
    return done != TASKS || (rank == 0 && primes != PRIMES);
}
