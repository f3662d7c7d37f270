! An interrupt ends the receive of another OpenMP thread.
! test: ranks=1 cflags=-fopenmp
program interrupts
  use mpi_f08
  implicit none
  integer :: provided, interrupt, answer
  logical :: stopped, raised
  type(MPI_Status) :: status

  call MPI_Init_thread(MPI_THREAD_MULTIPLE, provided)
  call MPIX_Interrupt_create(interrupt)
  call MPI_Send(42, 1, MPI_INTEGER, 0, 3, MPI_COMM_WORLD)
  call MPIX_Recv_until(answer, 1, MPI_INTEGER, 0, MPI_ANY_TAG, MPI_COMM_WORLD, interrupt, stopped, status)
  if (stopped .or. answer /= 42 .or. status%MPI_TAG /= 3) error stop "the message was not received"

  !$omp parallel sections num_threads(2)
  call sleep(1)
  call MPIX_Interrupt_raise(interrupt)
  !$omp section
  call MPIX_Recv_until(answer, 1, MPI_INTEGER, 0, 3, MPI_COMM_WORLD, interrupt, stopped, MPI_STATUS_IGNORE)
  !$omp end parallel sections

  call MPIX_Interrupt_is_raised(interrupt, raised)
  if (.not. (stopped .and. raised)) error stop "the receive was not interrupted"
  call MPIX_Interrupt_free(interrupt)
  call MPI_Finalize()
end program
