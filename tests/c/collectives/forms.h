/* Runs a collective in the form that `form` names. */
#include "check.h"

enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };
static int form;

#define RUN(blocking, nonblocking, ...) \
    do { \
        MPI_Request request_; \
        if (form == BLOCKING) { \
            MPI_##blocking(__VA_ARGS__); \
        } else if (form == NONBLOCKING) { \
            MPI_##nonblocking(__VA_ARGS__, &request_); \
            MPI_Wait(&request_, MPI_STATUS_IGNORE); \
        } else { \
            MPI_##blocking##_init(__VA_ARGS__, MPI_INFO_NULL, &request_); \
            MPI_Start(&request_); \
            MPI_Wait(&request_, MPI_STATUS_IGNORE); \
            MPI_Request_free(&request_); \
        } \
    } while (0)

/* Item `i` of what one rank has for another. */
static inline int item(int from, int to, int i) { return from * 1000003 + to * 1009 + i; }

static inline void fill(int *block, int from, int to, int n) {
    for (int i = 0; i < n; i++) block[i] = item(from, to, i);
}

#define CHECK_BLOCK(block, from, to, n) \
    for (int i_ = 0; i_ < (n); i_++) CHECK_EQ((block)[i_], item(from, to, i_))

/* The block holds items `first` on of the sum of what `ranks` ranks have for rank 0. */
#define CHECK_SUM(block, ranks, first, n) \
    for (int i_ = 0; i_ < (n); i_++) \
    CHECK_EQ((block)[i_], (ranks) * ((first) + i_) + item((ranks) * ((ranks) - 1) / 2, 0, 0))
