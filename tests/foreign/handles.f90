! Handles in arrays and in callbacks, and the sentinels, under the mpi module.
module callbacks
  use mpi
  implicit none
  integer :: heard = -1
contains
  subroutine listen(comm, code)
    integer :: comm, code
    heard = comm
  end subroutine

  subroutine note(comm, key, value, state, ierror)
    integer :: comm, key, ierror
    integer(MPI_ADDRESS_KIND) :: value, state
    heard = comm
    ierror = MPI_SUCCESS
  end subroutine

  subroutine append(in, inout, count, datatype)
    integer :: count, datatype, in(count), inout(count)
    if (datatype /= MPI_INTEGER) error stop 1
    inout = 10 * in + inout
  end subroutine
end module

program handles
  use callbacks
  implicit none
  integer, parameter :: n = 50
  integer :: e, rank, i, op, handler, key, pair, ring, requests(2 * n), statuses(MPI_STATUS_SIZE, 2 * n)
  integer :: sent(n), taken(n), types(2), numbers(3), joined, bytes
  integer(MPI_ADDRESS_KIND) :: value, places(2)
  logical :: flag

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  sent = [(100 * rank + i, i = 1, n)]
  do i = 1, n
    call MPI_Irecv(taken(i), 1, MPI_INTEGER, MPI_ANY_SOURCE, i, MPI_COMM_WORLD, requests(i), e)
    call MPI_Isend(sent(i), 1, MPI_INTEGER, 1 - rank, i, MPI_COMM_WORLD, requests(n + i), e)
  end do
  call MPI_Waitany(1, requests, i, MPI_STATUS_IGNORE, e)
  if (i /= 1 .or. requests(1) /= MPI_REQUEST_NULL) error stop 2
  call MPI_Waitall(2 * n, requests, statuses, e)
  if (any(requests /= MPI_REQUEST_NULL) .or. statuses(MPI_TAG, n) /= n .or. taken(n) /= 100 * (1 - rank) + n) error stop 3

  places = [0, 8]
  call MPI_Type_create_struct(2, [1, 1], places, [MPI_INTEGER, MPI_DOUBLE_PRECISION], pair, e)
  call MPI_Type_get_contents(pair, 3, 2, 2, numbers, places, types, e)
  call MPI_Type_free(pair, e)
  if (any(types /= [MPI_INTEGER, MPI_DOUBLE_PRECISION]) .or. pair /= MPI_DATATYPE_NULL) error stop 4

  types = MPI_INTEGER
  call MPI_Alltoallw(sent, [1, 1], [0, 4], types, taken, [1, 1], [0, 4], types, MPI_COMM_WORLD, e)
  if (any(taken(:2) /= [1, 101] + rank)) error stop 5
  call MPI_Cart_create(MPI_COMM_WORLD, 1, [2], [.true.], .false., ring, e)
  places = [0, 4]
  call MPI_Neighbor_alltoallw([rank, rank], [1, 1], places, types, taken, [1, 1], places, types, ring, e)
  if (any(taken(:2) /= 1 - rank)) error stop 6

  call MPI_Op_create(append, .false., op, e)
  joined = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, joined, 1, MPI_INTEGER, op, MPI_COMM_WORLD, e)
  if (joined /= 12) error stop 7

  call MPI_Comm_create_errhandler(listen, handler, e)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler, e)
  call MPI_Send(rank, 1, MPI_INTEGER, 9, 0, MPI_COMM_WORLD, e)
  if (e == MPI_SUCCESS .or. heard /= MPI_COMM_WORLD) error stop 8

  value = 5
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note, key, value, e)
  call MPI_Comm_set_attr(MPI_COMM_SELF, key, value, e)
  call MPI_Comm_delete_attr(MPI_COMM_SELF, key, e)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, flag, e)
  if (heard /= MPI_COMM_SELF .or. .not. flag .or. value < 32767 .or. value > huge(0)) error stop 9

  call MPI_Sizeof(places, bytes, e)
  if (bytes /= 8) error stop 10
  call MPI_Finalize(e)
end program
