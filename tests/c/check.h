/* Checks for the test programs. A failure says where it was, and ends the job. */
#ifndef CHECK_H
#define CHECK_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAIL(...) \
    (fprintf(stderr, "%s:%d: ", __FILE__, __LINE__), fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), exit(1))

#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))

/* Two integers or handles are equal. */
#define CHECK_EQ(actual, expected) \
    do { \
        long long actual_ = (long long)(actual), expected_ = (long long)(expected); \
        if (actual_ != expected_) FAIL("%s is %lld, not %lld", #actual, actual_, expected_); \
    } while (0)

/* A call returns an error of this class, whose message contains `text`. */
#define CHECK_ERROR(call, class, text) \
    do { \
        char message_[MPI_MAX_ERROR_STRING]; \
        int code_ = (call), class_, length_; \
        MPI_Error_class(code_, &class_); \
        MPI_Error_string(code_, message_, &length_); \
        if (class_ != (class) || !strstr(message_, text)) \
            FAIL("%s gave \"%s\", not %s with \"%s\"", #call, message_, #class, text); \
    } while (0)

#endif
