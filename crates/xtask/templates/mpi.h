/* Campion's MPI 5.0 interface for C, with MPICH's ABI. Define MPI_ABI for the standard ABI, or
 * MPIX_ABI_OPENMPI for Open MPI's. */
#ifdef MPI_ABI
#include "mpi_abi.h"
#elif defined(MPIX_ABI_OPENMPI)
#include "mpi_openmpi.h"
#elif !defined(MPI_INCLUDED)
#define MPI_INCLUDED
#define CAMPION_VERSION "@VERSION@"

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef long MPI_Aint;
typedef long long MPI_Count;
typedef long long MPI_Offset;
typedef int MPI_Fint;

typedef struct MPI_Status {
    int MPI_internal_size[2];
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
} MPI_Status;

typedef struct {
    MPI_Fint MPI_internal_size[2];
    MPI_Fint MPI_SOURCE;
    MPI_Fint MPI_TAG;
    MPI_Fint MPI_ERROR;
} MPI_F08_status;

extern MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
extern MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;

int MPIR_Dup_fn(int, int, void *, void *, void *, int *);

@TABLE@
#ifdef __cplusplus
}
#endif
#endif
