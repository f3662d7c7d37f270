/* Where programs written for Open MPI look for extensions. Campion declares them all in mpi.h. */
#ifndef CAMPION_EXT_INCLUDED
#define CAMPION_EXT_INCLUDED

#include "mpi.h"

#define MPIX_CUDA_AWARE_SUPPORT 0
#define MPIX_ROCM_AWARE_SUPPORT 0

#endif
