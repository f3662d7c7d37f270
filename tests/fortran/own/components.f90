! Components and substrings of arrays, which gfortran would copy, in calls that keep their buffers.
! test: ranks=2
! test: ranks=2 cflags=-O2
program components
  use mpi_f08
  implicit none
  type cell
    real(8) :: mass
    integer :: id, corners(3)
  end type
  type(cell), allocatable, target, asynchronous :: cells(:)
  character(5), asynchronous :: names(3)
  integer, pointer, asynchronous :: ids(:)
  integer(MPI_ADDRESS_KIND) :: first, second
  integer :: rank, other, i
  type(MPI_Request) :: r(4)

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  other = 1 - rank
  cells = [(cell(i, 10 * rank + i, 0), i = 1, 4)]
  ids => cells%id
  names = '.....'

  call MPI_Irecv(cells(4:1:-1)%corners(2), 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, r(1))
  call MPI_Irecv(names(:)(2:3), 5, MPI_CHARACTER, other, 1, MPI_COMM_WORLD, r(2))
  call MPI_Send_init(ids, 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, r(3))
  call MPI_Iallreduce(MPI_IN_PLACE, cells%mass, 4, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD, r(4))
  ids = ids + 100
  call MPI_Barrier(MPI_COMM_WORLD)
  call MPI_Start(r(3))
  call MPI_Send('abcde', 5, MPI_CHARACTER, other, 1, MPI_COMM_WORLD)
  call MPI_Waitall(4, r, MPI_STATUSES_IGNORE)
  if (any(cells%corners(2) /= 100 + 10 * other + [4, 3, 2, 1]) .or. any(cells%corners(3) /= 0)) error stop 1
  if (any(names /= ['.ab..', '.cd..', '.e...'])) error stop 2
  if (any(nint(cells%mass) /= [2, 4, 6, 8])) error stop 3

  call MPI_Get_address(cells, first)
  call MPI_Get_address(cells%id, second)
  if (second - first /= 8) error stop 4
  call MPI_Finalize()
end program
