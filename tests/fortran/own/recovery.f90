! Programs that take fault tolerance from Open MPI's modules and header recover, in all three styles.
! test: ranks=3 flags=--survive expect=recovered
subroutine with_include_files()
  implicit none
  include 'mpif.h'
  include 'mpif-ext.h'
  integer :: code, value
  call MPI_Recv(value, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, code)
  if (code /= MPI_ERR_PROC_FAILED .or. OMPI_HAVE_MPI_EXT_FTMPI /= 1) error stop 'mpif.h'
end subroutine

subroutine with_modules()
  use mpi
  use mpi_ext
  implicit none
  integer :: code, length, ignored
  integer(MPI_ADDRESS_KIND) :: tolerates
  logical :: is_set
  character(MPI_MAX_ERROR_STRING) :: text
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, tolerates, is_set, code)
  if (.not. is_set .or. tolerates /= 1) error stop 'MPIX_FT'
  call MPI_Barrier(MPI_COMM_WORLD, code)
  call MPI_Error_string(code, text, length, ignored)
  if (code /= MPIX_ERR_PROC_FAILED .or. index(text, 'rank 0') == 0) error stop 'mpi'
  call MPIX_Comm_failure_ack(MPI_COMM_WORLD, code)
end subroutine

program recovery
  use mpi_f08
  use mpi_f08_ext
  implicit none
  integer :: rank, code, total, flag = 1
  type(MPI_Comm) :: shrunk
  call MPI_Init()
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  if (rank == 0) stop
  call with_include_files()
  call with_modules()
  call MPIX_Comm_agree(MPI_COMM_WORLD, flag)
  call MPIX_Comm_revoke(MPI_COMM_WORLD)
  call MPI_Barrier(MPI_COMM_WORLD, code)
  if (code /= MPIX_ERR_REVOKED) error stop 'mpi_f08'
  call MPIX_Comm_shrink(MPI_COMM_WORLD, shrunk)
  call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, shrunk)
  if (total == 3) print *, 'recovered'
  call MPI_Finalize()
end program
