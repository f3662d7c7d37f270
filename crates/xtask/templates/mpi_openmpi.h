/* Campion's interface for C, with Open MPI's ABI. It calls itself MPI 4.0, the last whose constants
 * that ABI has, but all of 5.0 is here. */
#ifndef CAMPION_OPENMPI_INCLUDED
#define CAMPION_OPENMPI_INCLUDED
#define CAMPION_VERSION "@VERSION@"

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef ptrdiff_t MPI_Aint;
typedef long long MPI_Count;
typedef long long MPI_Offset;
typedef int MPI_Fint;

typedef struct ompi_status_public_t {
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
    size_t MPI_internal_size;
} MPI_Status;

typedef struct ompi_f08_status_public_t {
    MPI_Fint MPI_SOURCE;
    MPI_Fint MPI_TAG;
    MPI_Fint MPI_ERROR;
    MPI_Fint MPI_internal[3];
} MPI_F08_status;

extern MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
extern MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;

@TABLE@
#ifdef __cplusplus
}
#endif
#endif
