! Where programs written for Open MPI look for extensions.
! Campion declares the MPIX_ names in mpif.h.
      INTEGER OMPI_HAVE_MPI_EXT_FTMPI
      PARAMETER (OMPI_HAVE_MPI_EXT_FTMPI=1)
