/* Campion's MPI 5.0 interface for C, with the standard ABI. */
#ifndef MPI_H_ABI
#define MPI_H_ABI
#define CAMPION_VERSION "@VERSION@"

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Count;
typedef int64_t MPI_Offset;

typedef struct {
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
    int MPI_internal[5];
} MPI_Status;

@TABLE@
#ifdef __cplusplus
}
#endif
#endif
