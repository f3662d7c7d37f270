/* Times MPI_Reduce_local, MPI_Pack and MPI_Unpack beside the same loops in C, in cache and out of it.
 *
 *     mpicc -O3 -march=native benchmarks/kernels.c -o kernels && ./kernels [WORD]
 *
 * WORD selects the rows whose name contains it. Each result is compared with the loop's, bit for bit. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The bytes that the larger array of a kernel spans. */
static const long SPANS[] = {16 << 10, 256 << 10, 64 << 20};
enum { SIZES = sizeof SPANS / sizeof *SPANS, TRIALS = 5 };
static char *from, *to, *expected;

typedef void Loop(const void *from, void *to, long count);
struct kernel {
    const char *name;
    Loop *loop;
    enum { REDUCE, PACK, UNPACK } kind;
    MPI_Datatype type;
    MPI_Op op;
    int block, stride;
};

#define LOOP(name, T, body) \
    __attribute__((noinline)) static void name(const void *source, void *target, long count) { \
        const T *restrict a = source; \
        T *restrict b = target; \
        for (long i = 0; i < count; i++) body; \
    }
#define STRIDED(T, block, stride) \
    LOOP(pack_##T##_##block##_##stride, T, for (int k = 0; k < block; k++) b[i * block + k] = a[i * stride + k]) \
    LOOP(unpack_##T##_##block##_##stride, T, for (int k = 0; k < block; k++) b[i * stride + k] = a[i * block + k])
#define LOOPS(T) \
    LOOP(sum_##T, T, b[i] += a[i]) \
    LOOP(prod_##T, T, b[i] *= a[i]) \
    LOOP(max_##T, T, b[i] = a[i] > b[i] ? a[i] : b[i]) \
    STRIDED(T, 1, 2) STRIDED(T, 1, 3) STRIDED(T, 2, 4) STRIDED(T, 3, 8) STRIDED(T, 1, 64) STRIDED(T, 24, 32)
LOOPS(int)
LOOPS(float)
LOOPS(double)

#define MOVES(T, type, block, stride) \
    {"Pack " #block " " #T " of " #stride, pack_##T##_##block##_##stride, PACK, type, MPI_OP_NULL, block, stride}, \
    {"Unpack " #block " " #T " of " #stride, unpack_##T##_##block##_##stride, UNPACK, type, MPI_OP_NULL, block, stride}
#define KERNELS(T, type) \
    {"Sum of " #T, sum_##T, REDUCE, type, MPI_SUM, 1, 1}, {"Product of " #T, prod_##T, REDUCE, type, MPI_PROD, 1, 1}, \
    {"Maximum of " #T, max_##T, REDUCE, type, MPI_MAX, 1, 1}, MOVES(T, type, 1, 2), MOVES(T, type, 1, 3), \
    MOVES(T, type, 2, 4), MOVES(T, type, 3, 8), MOVES(T, type, 1, 64), MOVES(T, type, 24, 32)

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* Reductions get signs, so that repeating one never leaves the normal numbers. */
static void fill(const struct kernel *kernel, char *array, long items, int period) {
    for (long i = 0; i < items; i++) {
        int value = kernel->kind == REDUCE ? (i & period ? 1 : -1) : i + period;
        if (kernel->type == MPI_INT) ((int *)array)[i] = value;
        else if (kernel->type == MPI_FLOAT) ((float *)array)[i] = value;
        else ((double *)array)[i] = value;
    }
}

static void call(const struct kernel *kernel, MPI_Datatype layout, int count, int bytes) {
    int position = 0;
    if (kernel->kind == REDUCE) MPI_Reduce_local(from, to, count, kernel->type, kernel->op);
    if (kernel->kind == PACK) MPI_Pack(from, 1, layout, to, bytes, &position, MPI_COMM_SELF);
    if (kernel->kind == UNPACK) MPI_Unpack(from, bytes, &position, to, 1, layout, MPI_COMM_SELF);
}

/* Prints the library's best time and its ratio to the loop's. */
static void measure(const struct kernel *kernel, long span) {
    int size;
    MPI_Datatype layout;
    MPI_Type_size(kernel->type, &size);
    int count = span / size / kernel->stride, bytes = count * kernel->block * size, repeats = 1 + (8 << 20) / span;
    MPI_Type_vector(count, kernel->block, kernel->stride, kernel->type, &layout);
    MPI_Type_commit(&layout);
    fill(kernel, from, span / size, 1), fill(kernel, to, span / size, 2), memcpy(expected, to, span);
    kernel->loop(from, expected, count), call(kernel, layout, count, bytes);
    if (memcmp(to, expected, span)) fprintf(stderr, "%s gives a wrong result\n", kernel->name), exit(1);

    double best[2] = {1e9, 1e9};
    for (int trial = 0; trial < 2 * (repeats > 1 ? 4 * TRIALS : TRIALS); trial++) {
        double start = now();
        for (int k = 0; k < repeats; k++) trial % 2 ? kernel->loop(from, to, count) : call(kernel, layout, count, bytes);
        double seconds = (now() - start) / repeats;
        if (seconds < best[trial % 2]) best[trial % 2] = seconds;
    }
    printf(" %.4g | %.2f |", 1e6 * best[0], best[0] / best[1]);
    MPI_Type_free(&layout);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    const struct kernel kernels[] = {KERNELS(int, MPI_INT), KERNELS(float, MPI_FLOAT), KERNELS(double, MPI_DOUBLE)};
    from = malloc(SPANS[SIZES - 1]), to = malloc(SPANS[SIZES - 1]), expected = malloc(SPANS[SIZES - 1]);
    printf("| Kernel |");
    for (int k = 0; k < SIZES; k++) printf(" %ld KiB, µs | Over C's |", SPANS[k] >> 10);
    printf("\n|---|");
    for (int k = 0; k < SIZES; k++) printf("--:|--:|");
    for (const struct kernel *kernel = kernels; kernel < kernels + sizeof kernels / sizeof *kernels; kernel++) {
        if (argc > 1 && !strstr(kernel->name, argv[1])) continue;
        printf("\n| %s |", kernel->name);
        for (int k = 0; k < SIZES; k++) measure(kernel, SPANS[k]);
    }
    puts("");
    return MPI_Finalize();
}
