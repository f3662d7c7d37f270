! What Open MPI's modules leave to its libraries. Release 4 has the types in the second module, and 5 in the first.

module mpi_types
  use, intrinsic :: iso_c_binding, only: c_int
  implicit none
  type, bind(c) :: MPI_Status
    integer(c_int) :: MPI_SOURCE, MPI_TAG, MPI_ERROR, MPI_internal(3)
  end type
@HANDLE_TYPES@
contains
@HANDLE_PROCEDURES@
end module

module mpi_f08_types
  use, intrinsic :: iso_c_binding, only: c_int
  implicit none
  type, bind(c) :: MPI_Status
    integer(c_int) :: MPI_SOURCE, MPI_TAG, MPI_ERROR, MPI_internal(3)
  end type
@HANDLE_TYPES@
@HANDLES@
contains
@HANDLE_PROCEDURES@
end module
