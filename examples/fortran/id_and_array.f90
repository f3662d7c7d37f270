! An id and an array in one message. Every rank but 0 sends rows of its matrix, in reverse order, and each lands
! in the column of rank 0's matrix that its id names.
! test: ranks=3 expect="Every array is in its place"
module columns
  use mpi_f08
  use iso_c_binding
  implicit none
  integer, parameter :: length = 20000, each = 3
  real(8), allocatable, target :: matrix(:, :)
contains
  ! Says where an array lands. A null pointer refuses it.
  type(c_ptr) function column_of(id, count, extra_state)
    integer(MPI_COUNT_KIND) :: id, count
    integer(MPI_ADDRESS_KIND) :: extra_state
    column_of = c_null_ptr
    if (id >= 1 .and. id <= size(matrix, 2) .and. count <= length) column_of = c_loc(matrix(1, id))
  end function
end module

program id_and_array
  use columns
  implicit none
  integer(MPI_COUNT_KIND) :: id
  integer :: rank, ranks, row, i

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  if (rank > 0) then
    allocate (matrix(each, length))
    do row = each, 1, -1
      id = (rank - 1) * each + row
      matrix(row, :) = [(id * length + i, i = 1, length)]
      call MPIX_Send_with_id(id, matrix(row, :), length, MPI_REAL8, 0, 0, MPI_COMM_WORLD)
    end do
  else
    allocate (matrix(length, (ranks - 1) * each), source=0d0)
    do i = 1, size(matrix, 2)
      call MPIX_Recv_with_id(id, column_of, 0_MPI_ADDRESS_KIND, MPI_REAL8, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &
                             MPI_STATUS_IGNORE)
    end do
    if (any(matrix /= reshape([(length + i, i = 1, size(matrix))], shape(matrix)))) error stop "an array is misplaced"
    print '(a)', "Every array is in its place"
  end if
  call MPI_Finalize()
end program
