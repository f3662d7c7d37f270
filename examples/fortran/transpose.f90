! Each rank sends a row of its matrix to the next rank, where it arrives as a column.
! The row is an array section with gaps, which mpi_f08 takes even in a non-blocking call.
! test: ranks=1,3 expect="Every row arrived as a column"
program transpose
  use mpi_f08
  implicit none
  integer, parameter :: n = 4
  real, asynchronous :: mine(n, n), theirs(n, n)
  type(MPI_Request) :: requests(2)
  integer :: rank, ranks, previous, i
  logical :: agrees

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  previous = modulo(rank - 1, ranks)
  mine = reshape([(100.0 * rank + i, i = 1, n * n)], [n, n])

  call MPI_Irecv(theirs(:, 2), n, MPI_REAL, previous, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Isend(mine(2, :), n, MPI_REAL, modulo(rank + 1, ranks), 0, MPI_COMM_WORLD, requests(2))
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)

  agrees = all(nint(theirs(:, 2)) == [(100 * previous + i, i = 2, n * n, n)])
  call MPI_Allreduce(MPI_IN_PLACE, agrees, 1, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD)
  call MPI_Finalize()
  if (.not. agrees) error stop "a row was damaged"
  if (rank == 0) print *, "Every row arrived as a column."
end program
