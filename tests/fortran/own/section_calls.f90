! Each kind of call gives on sections what it gives on contiguous copies of them, and leaves the gaps alone.
! The sizes reach the short, the long and the pipelined algorithms.
! test: ranks=1,2,5 timeout=120
! test: ranks=3 networks=tcp timeout=120
! test: ranks=2 flags=--check timeout=120
module affine
  use mpi_f08
  use, intrinsic :: iso_c_binding
  implicit none
contains
  ! Composes maps x -> a x + b, which does not commute.
  subroutine compose(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: f(:, :), g(:, :)
    call c_f_pointer(invec, f, [2, len])
    call c_f_pointer(inoutvec, g, [2, len])
    g(2, :) = mod(mod(f(1, :), 1009) * mod(g(2, :), 1009) + f(2, :), 1009)
    g(1, :) = mod(mod(f(1, :), 1009) * mod(g(1, :), 1009), 1009)
    if (datatype == MPI_DATATYPE_NULL) error stop
  end subroutine
end module

program section_calls
  use affine
  implicit none
  integer, parameter :: CALLS = 34, W = 3, lengths(3) = [2, 700, 12000]
  integer, allocatable, asynchronous :: a(:, :), b(:, :), x(:, :), y(:, :), expected(:, :)
  integer :: rank, ranks, next, last, which, k, n, m, i
  type(MPI_Comm) :: world, ring
  type(MPI_Datatype) :: two, sparse
  type(MPI_Op) :: op

  call MPI_Init()
  world = MPI_COMM_WORLD
  call MPI_Comm_rank(world, rank)
  call MPI_Comm_size(world, ranks)
  next = mod(rank + 1, ranks)
  last = mod(rank + ranks - 1, ranks)
  call MPI_Cart_create(world, 1, [ranks], [.true.], .false., ring)
  call MPI_Type_contiguous(2, MPI_INTEGER, two)
  call MPI_Type_indexed(2, [1, 2], [4, 0], MPI_INTEGER, sparse)
  call MPI_Type_commit(two)
  call MPI_Type_commit(sparse)
  call MPI_Op_create(compose, .false., op)

  do k = 1, size(lengths)
    ! A block of n elements, which ends in the middle of a column, for each rank and two more.
    n = 2 * lengths(k)
    m = n * (ranks + 2) / W + 1
    do which = 1, CALLS
      a = reshape([(mod(7 * i + 13 * rank, 997), i = 1, 5 * m)], [5, m])
      b = reshape([(mod(11 * i + rank, 991), i = 1, 12 * m)], [6, 2 * m])
      x = a(2:4, :)
      y = b(6:1:-2, 2 * m:1:-2)
      expected = b
      call run(x, y)
      expected(6:1:-2, 2 * m:1:-2) = y
      if (rank == 0 .and. which /= 13 .and. ranks > 1 .and. which < 30 .and. all(expected == b)) error stop 'no effect'
      call run(a(2:4, :), b(6:1:-2, 2 * m:1:-2))
      if (any(b /= expected) .or. any(a(2:4, :) /= x)) then
        print *, 'call', which, 'is wrong for', n, 'elements on rank', rank
        error stop
      end if
    end do
  end do
  call MPI_Finalize()
contains
  subroutine run(from, into)
    integer, asynchronous :: from(:, :), into(:, :)
    integer :: counts(ranks), places(ranks), position, round
    integer, allocatable, asynchronous :: exposed(:)
    integer(MPI_ADDRESS_KIND) :: at
    integer(MPI_COUNT_KIND) :: half
    type(MPI_Datatype) :: types(ranks)
    type(MPI_Request) :: r(2)
    type(MPI_Message) :: message
    type(MPI_Win) :: win
    type(MPI_File) :: file
    counts = n - 1
    places = [(n * (ranks - i) + 1, i = 1, ranks)]
    types = MPI_INTEGER
    half = n / 2
    r = MPI_REQUEST_NULL
    select case (which)
    case (1)
      call MPI_Sendrecv(from, n / 3, sparse, next, 0, into, n / 3, sparse, last, 0, world, MPI_STATUS_IGNORE)
    case (2)
      call MPI_Sendrecv_replace(into, n / 2, two, next, 0, last, 0, world, MPI_STATUS_IGNORE)
    case (3)
      call MPI_Isend(from, n, MPI_INTEGER, next, 0, world, r(1))
      call MPI_Mprobe(last, 0, world, message, MPI_STATUS_IGNORE)
      call MPI_Imrecv(into, n + 1, MPI_INTEGER, message, r(2))
    case (4)
      call MPI_Send_init(from, n / 2, two, next, 0, world, r(1))
      call MPI_Recv_init(into, n / 2, two, last, 0, world, r(2))
    case (5)
      call MPI_Psend_init(from, 2, half, MPI_INTEGER, next, 0, world, MPI_INFO_NULL, r(1))
      call MPI_Precv_init(into, 2, half, MPI_INTEGER, last, 0, world, MPI_INFO_NULL, r(2))
    case (6)
      call MPI_Allreduce_init(from, into, n, MPI_INTEGER, MPI_SUM, world, MPI_INFO_NULL, r(1))
    case (7)
      call MPI_Alltoallv_init(from, counts, places, MPI_INTEGER, into, counts, places - 1, MPI_INTEGER, world, &
                              MPI_INFO_NULL, r(1))
    case (8)
      call MPI_Ibcast(into, n / 3, sparse, ranks - 1, world, r(1))
    case (9)
      call MPI_Allreduce(MPI_IN_PLACE, into, n / 2, two, op, world)
    case (10)
      call MPI_Ireduce(from, into, n / 2, two, op, 0, world, r(1))
    case (11)
      call MPI_Reduce(from, into, n / 2, MPI_2INTEGER, MPI_MAXLOC, 0, world)
    case (12)
      call MPI_Scan(from, into, n / 2, two, op, world)
    case (13)
      call MPI_Exscan(MPI_IN_PLACE, into, n, MPI_INTEGER, MPI_SUM, world)
    case (14)
      call MPI_Reduce_scatter(MPI_IN_PLACE, into, counts, MPI_INTEGER, MPI_SUM, world)
    case (15)
      call MPI_Reduce_scatter_block(from, into, n / 2, two, op, world)
    case (16)
      call MPI_Reduce_local(from, into, n / 2, two, op)
    case (17)
      call MPI_Gather(from, n, MPI_INTEGER, into, n / 2, two, 0, world)
    case (18)
      call MPI_Igatherv(from, n - 1, MPI_INTEGER, into, counts, places, MPI_INTEGER, 0, world, r(1))
    case (19)
      call MPI_Scatter(from, n, MPI_INTEGER, into, n, MPI_INTEGER, ranks - 1, world)
    case (20)
      call MPI_Scatterv(from, counts, places, MPI_INTEGER, into, n - 1, MPI_INTEGER, 0, world)
    case (21)
      call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, into, n, MPI_INTEGER, world)
    case (22)
      call MPI_Allgatherv(from, n - 1, MPI_INTEGER, into, counts, places, MPI_INTEGER, world)
    case (23)
      call MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, into, n, MPI_INTEGER, world)
    case (24)
      call MPI_Ialltoallw(from, counts, 4 * places, types, into, counts, 4 * places, types, world, r(1))
      call MPI_Wait(r(1), MPI_STATUS_IGNORE)
    case (25)
      call MPI_Neighbor_alltoall(from, n, MPI_INTEGER, into, n, MPI_INTEGER, ring)
    case (26)
      call MPI_Neighbor_allgatherv(from, n, MPI_INTEGER, into, [n, n], [n + 1, 0], MPI_INTEGER, ring)
    case (27)
      position = 3
      call MPI_Pack(from, n / 3, sparse, into, 4 * size(into), position, world)
    case (28)
      position = 4
      call MPI_Unpack(from, 4 * size(from), position, into, n / 3, sparse, world)
    case (29)
      at = 0
      call MPI_Pack_external('external32', from, n, MPI_INTEGER, into, 4_MPI_ADDRESS_KIND * n, at)
    case (30, 31)
      exposed = [(rank + i, i = 1, n)]
      at = 0
      call MPI_Win_create(exposed, 4_MPI_ADDRESS_KIND * n, 4, MPI_INFO_NULL, world, win)
      call MPI_Win_fence(0, win)
      if (which == 30) call MPI_Put(from, n / 2, two, next, at, n, MPI_INTEGER, win)
      if (which == 31) call MPI_Accumulate(from, n, MPI_INTEGER, next, at, n, MPI_INTEGER, MPI_SUM, win)
      call MPI_Win_fence(0, win)
      if (which == 30) call MPI_Get(into, n / 2, two, last, at, n, MPI_INTEGER, win)
      if (which == 31) &
        call MPI_Get_accumulate(from, n / 2, two, into, n / 2, two, last, at, n, MPI_INTEGER, MPI_SUM, win)
      call MPI_Win_fence(0, win)
      call MPI_Win_free(win)
    case (32:34)
      call MPI_File_open(world, 'data', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, file)
      call MPI_File_set_view(file, 4_MPI_OFFSET_KIND * n * rank, MPI_INTEGER, MPI_INTEGER, &
                             trim(merge('external32', 'native    ', which == 34)), MPI_INFO_NULL)
      call MPI_File_write_all_begin(file, from, n / 2, two)
      call MPI_File_write_all_end(file, from, MPI_STATUS_IGNORE)
      if (which == 32) call MPI_File_read_at(file, 0_MPI_OFFSET_KIND, into, n / 3, sparse, MPI_STATUS_IGNORE)
      if (which /= 32) call MPI_File_iread_at_all(file, 0_MPI_OFFSET_KIND, into, n / 3, sparse, r(1))
      call MPI_Wait(r(1), MPI_STATUS_IGNORE)
      call MPI_File_close(file)
    end select

    if (which >= 4 .and. which <= 7) then
      ! Each start reads what the buffer then holds.
      do round = 1, 2
        from = -from
        call MPI_Startall(merge(2, 1, which <= 5), r)
        if (which == 5) call MPI_Pready_list(2, [1, 0], r(1))
        call MPI_Waitall(2, r, MPI_STATUSES_IGNORE)
      end do
      call MPI_Request_free(r(1))
      if (which <= 5) call MPI_Request_free(r(2))
    end if
    call MPI_Waitall(2, r, MPI_STATUSES_IGNORE)
  end subroutine
end program
