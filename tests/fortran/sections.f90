! Array sections with gaps under mpi_f08: shapes, counts and datatypes.
! test: ranks=2
! test: ranks=2 flags=--check
program sections
  use mpi_f08
  implicit none
  type :: particle
    real(8) :: mass
    integer :: id
  end type
  type(particle), target, asynchronous :: particles(3)
  integer, pointer, asynchronous :: ids(:)
  integer, asynchronous :: a(6, 4), b(6, 4), expected(6, 4), line(12)
  integer :: rank, other, i, code, class
  integer(MPI_COUNT_KIND) :: count
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status
  type(MPI_Datatype) :: pair, back
  type(MPI_Win) :: window

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  other = 1 - rank
  a = matrix(rank)

  ! Backwards, and with a count that ends in the middle of a column.
  b = 0
  call MPI_Irecv(b(6:1:-2, 2:4), 7, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Isend(a(1:4, ::2), 7, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(2))
  call MPI_Wait(requests(1), status)
  call MPI_Wait(requests(2), MPI_STATUS_IGNORE)
  call MPI_Get_count(status, MPI_INTEGER, count)
  expected = 0
  expected(6:1:-2, 2:4) = reshape(100 * other + [1, 2, 3, 4, 13, 14, 15], [3, 3], pad=[0])
  if (any(b /= expected) .or. count /= 7 .or. status%MPI_SOURCE /= other) error stop 1

  ! One component of an array of records.
  particles = [(particle(1.5, 10 * rank + i), i = 1, 3)]
  ids => particles%id
  call MPI_Bcast(ids, 3_MPI_COUNT_KIND, MPI_INTEGER, 1, MPI_COMM_WORLD)
  if (any(particles%id /= [11, 12, 13]) .or. any(particles%mass < 1.5)) error stop 2

  ! A non-blocking reduction between sections of different shapes.
  line = 0
  call MPI_Iallreduce(a(2, :), line(1:12:3), 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1))
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
  if (any(line(1:12:3) /= 100 + 2 * [2, 8, 14, 20]) .or. sum(line) /= 488) error stop 3
  call MPI_Allgather(a(1, 1:2), 2, MPI_INTEGER, line(12:1:-3), 2, MPI_INTEGER, MPI_COMM_WORLD)
  if (any(line(12:1:-3) /= [1, 7, 101, 107])) error stop 4

  ! A derived datatype applies to the section as if that were contiguous.
  call MPI_Type_vector(2, 1, 2, MPI_INTEGER, pair)
  call MPI_Type_commit(pair)
  line = 0
  call MPI_Irecv(line(::2), 1, pair, other, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Send(a(3, :), 1, pair, other, 0, MPI_COMM_WORLD)
  call MPI_Wait(requests(1), status)
  if (line(1) /= 100 * other + 3 .or. line(5) /= 100 * other + 15 .or. status%MPI_SOURCE /= other) error stop 5

  ! A persistent request reads the section anew at each start.
  call MPI_Send_init(a(5, :), 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(1))
  do i = 1, 2
    a(5, :) = i
    call MPI_Start(requests(1))
    call MPI_Recv(line, 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    if (any(line(1:4) /= i)) error stop 6
  end do
  call MPI_Request_free(requests(1))
  if (requests(1) /= MPI_REQUEST_NULL) error stop 7

  ! Two receives fill the ends of one section, while the program writes to its middle.
  call MPI_Type_create_subarray(1, [6], [2], [4], MPI_ORDER_FORTRAN, MPI_INTEGER, back)
  call MPI_Type_commit(back)
  line = 0
  call MPI_Irecv(line(::2), 1, pair, other, 1, MPI_COMM_WORLD, requests(1))
  call MPI_Irecv(line(::2), 1, back, other, 2, MPI_COMM_WORLD, requests(2))
  line(3:7:4) = 9
  call MPI_Send([1, 2], 2, MPI_INTEGER, other, 1, MPI_COMM_WORLD)
  call MPI_Send([3, 4], 2, MPI_INTEGER, other, 2, MPI_COMM_WORLD)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  if (any(line /= [1, 0, 9, 0, 2, 0, 9, 0, 3, 0, 4, 0])) error stop 8

  ! What does not fit is refused, and nothing is touched.
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
  b = 0
  call MPI_Allreduce(line, b(1, :), 5, MPI_INTEGER, MPI_SUM, MPI_COMM_SELF, code)
  call expect_refusal()
  call MPI_Gatherv(line, 2, MPI_INTEGER, b(1, :), [2], [-1], MPI_INTEGER, 0, MPI_COMM_SELF, code)
  call expect_refusal()
  call MPI_Irecv(b(1, :), 1, back, 0, 0, MPI_COMM_SELF, requests(1), code)
  call expect_refusal()
  call MPI_Win_create(b(1, :), 16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_SELF, window, code)
  call expect_refusal()
  call MPI_Finalize()
contains
  subroutine expect_refusal()
    call MPI_Error_class(code, class)
    if (class /= MPI_ERR_BUFFER .or. any(b /= 0)) error stop 9
  end subroutine

  function matrix(owner)
    integer :: owner, matrix(6, 4), k
    matrix = reshape([(100 * owner + k, k = 1, 24)], [6, 4])
  end function
end program
