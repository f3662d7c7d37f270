! An id and an array with the mpi module, whose placing function gives an address as an integer.
! test: ranks=1
program with_id
  use mpi
  implicit none
  integer(MPI_ADDRESS_KIND), external :: place
  integer(MPI_ADDRESS_KIND) :: first
  integer(MPI_COUNT_KIND) :: id
  integer, volatile :: table(3, 2)
  integer :: row(3), request, message, status(MPI_STATUS_SIZE), count, ierror

  call MPI_Init(ierror)
  table = 0
  row = [4, 5, 6]
  call MPI_Get_address(table, first, ierror)
  call MPIX_Isend_with_id(2_MPI_COUNT_KIND, row, 3, MPI_INTEGER, 0, 7, MPI_COMM_WORLD, request, ierror)
  call MPIX_Recv_with_id(id, place, first, MPI_INTEGER, 0, 7, MPI_COMM_WORLD, status, ierror)
  call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
  call MPI_Get_count(status, MPI_INTEGER, count, ierror)
  if (id /= 2 .or. count /= 3 .or. status(MPI_TAG) /= 7) error stop "the first message"

  call MPIX_Send_with_id(1_MPI_COUNT_KIND, row, 2, MPI_INTEGER, 0, 8, MPI_COMM_WORLD, ierror)
  call MPI_Mprobe(0, 8, MPI_COMM_WORLD, message, status, ierror)
  call MPIX_Mrecv_with_id(id, place, first, MPI_INTEGER, message, status, ierror)
  if (id /= 1 .or. message /= MPI_MESSAGE_NULL) error stop "the second message"
  if (any(table /= reshape([4, 5, 0, 4, 5, 6], [3, 2]))) error stop "the table"
  call MPI_Finalize(ierror)
end program

function place(id, count, first)
  use mpi
  implicit none
  integer(MPI_COUNT_KIND) :: id, count
  integer(MPI_ADDRESS_KIND) :: place, first
  place = 0
  if (count <= 3) place = first + (id - 1) * 12
end function
