! The mpi and mpi_f08 modules. Each name between @ signs is filled in from the table. The names of
! the inner modules become those of symbols, so they are MPICH's.

module mpi_f08_types
  use, intrinsic :: iso_c_binding, only: c_int
  implicit none
  private :: c_int
  type, bind(c) :: MPI_Status
    integer(c_int) :: MPI_internal_size(2)
    integer(c_int) :: MPI_SOURCE, MPI_TAG, MPI_ERROR
  end type
@HANDLE_TYPES@
contains
@HANDLE_PROCEDURES@
end module

module mpi_f08_compile_constants
  use mpi_f08_types
  implicit none
@F08_CONSTANTS@
end module

module mpi_f08_link_constants
  use, intrinsic :: iso_c_binding, only: c_int
  use mpi_f08_types
  implicit none
  private :: c_int
  integer(c_int), bind(c, name="MPIR_F08_MPI_BOTTOM") :: MPI_BOTTOM
  integer(c_int), bind(c, name="MPIR_F08_MPI_IN_PLACE") :: MPI_IN_PLACE
  type(MPI_Status), bind(c, name="MPIR_F08_MPI_STATUS_IGNORE_OBJ") :: MPI_STATUS_IGNORE
  type(MPI_Status), bind(c, name="MPIR_F08_MPI_STATUSES_IGNORE_OBJ") :: MPI_STATUSES_IGNORE(1)
  integer :: MPI_BUFFER_AUTOMATIC(1), MPI_ERRCODES_IGNORE(1), MPI_UNWEIGHTED(1), MPI_WEIGHTS_EMPTY(1)
  character(1) :: MPI_ARGV_NULL(1), MPI_ARGVS_NULL(1, 1)
end module

module mpi_f08
  use mpi_f08_compile_constants
  use mpi_f08_link_constants
  use, intrinsic :: iso_c_binding, only: c_ptr
  implicit none
  private :: c_ptr
@F08_INTERFACES@
end module

module mpi
  use mpi_f08_types
  use, intrinsic :: iso_c_binding, only: c_ptr
  implicit none
  private :: c_ptr
@CONSTANTS@
@INTERFACES@
end module
