/* Buffers whose every byte tells which message and which place it is from. */
#ifndef PATTERN_H
#define PATTERN_H

#pragma GCC optimize("O2")
#include "check.h"

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

static int rank, ranks;

static inline void start(int level) {
    int provided;
    MPI_Init_thread(NULL, NULL, level, &provided);
    CHECK_EQ(provided, level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
}

static inline unsigned char byte_at(long place, int seed) { return (place * 31 + (place >> 11) + seed * 7 + 1) % 251; }

static inline unsigned char *filled(long size, int seed) {
    unsigned char *bytes = malloc(size + 1);
    for (long place = 0; place <= size; place++) bytes[place] = byte_at(place, seed);
    return bytes;
}

static inline void check_filled(const unsigned char *bytes, long size, int seed) {
    for (long place = 0; place < size; place++)
        if (bytes[place] != byte_at(place, seed)) FAIL("byte %ld of %ld in message %d is wrong", place, size, seed);
}

static inline int count_of(const MPI_Status *status, MPI_Datatype type) {
    int count;
    MPI_Get_count(status, type, &count);
    return count;
}

static inline int was_cancelled(MPI_Request *request) {
    MPI_Status status;
    int flag;
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &flag);
    return flag;
}

#endif
