/* Where programs written for Open MPI look for extensions. Campion declares the MPIX_ names in mpi.h. */
#ifndef CAMPION_EXT_INCLUDED
#define CAMPION_EXT_INCLUDED

#include "mpi.h"

#define MPIX_CUDA_AWARE_SUPPORT 0
#define MPIX_ROCM_AWARE_SUPPORT 0

/* What fault-tolerant programs test for, and the names that the draft standard gives their constants. */
#define OMPI_HAVE_MPI_EXT_FTMPI 1
#define OMPI_HAVE_MPIX_COMM_ACK_FAILED 1
#define OMPI_HAVE_MPIX_COMM_GET_FAILED 1
#define OMPI_HAVE_MPIX_COMM_ISHRINK 1
#define MPI_ERR_PROC_FAILED MPIX_ERR_PROC_FAILED
#define MPI_ERR_PROC_FAILED_PENDING MPIX_ERR_PROC_FAILED_PENDING
#define MPI_ERR_REVOKED MPIX_ERR_REVOKED
#ifndef MPI_FT
#define MPI_FT MPIX_FT
#endif

#endif
