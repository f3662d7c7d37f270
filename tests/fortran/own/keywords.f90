! The standard's keywords, where MPICH's differ, and MPI_Sizeof under mpif.h.
! test: ranks=1 cflags=-std=f2008
subroutine sizes()
  implicit none
  include 'mpif.h'
  integer :: n(5), e
  real(8) :: cube(2, 2, 2) = 0
  complex :: z(1, 1, 1, 1, 1, 1, 1) = 0
  call MPI_Sizeof(1_2, n(1), e)
  call MPI_Sizeof(cube, n(2), e)
  call MPI_Sizeof(z, n(3), e)
  call MPI_Sizeof('a', n(4), e)
  call MPI_Sizeof(x=[(0d0, 0d0)], size=n(5), ierror=e)
  if (any(n /= [2, 8, 8, 1, 16]) .or. e /= MPI_SUCCESS) error stop 1
end subroutine

program keywords
  use mpi_f08
  implicit none
  integer :: a(2), code
  type(MPI_Status) :: status
  type(MPI_Request) :: request
  call MPI_Init()
  call sizes()
  call MPI_Status_set_error(status=status, err=MPI_ERR_TAG)
  call MPI_Status_get_error(status=status, err=code)
  if (code /= MPI_ERR_TAG) error stop 2
  call MPI_Precv_init(buf=a, partitions=2, count=1_MPI_COUNT_KIND, datatype=MPI_INTEGER, source=MPI_PROC_NULL, &
                      tag=0, comm=MPI_COMM_SELF, info=MPI_INFO_NULL, request=request)
  call MPI_Request_free(request)
  call MPI_Finalize()
end program
