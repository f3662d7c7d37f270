! A task pool: counts the primes in an array by splitting it. A task that splits leaves the sum to one that waits.
! test: ranks=1,4 expect="Found 6542 primes"
program task_pool
  use mpi_f08
  use, intrinsic :: iso_c_binding, only: c_ptr, c_f_pointer
  implicit none
  integer, parameter :: last = 2**16, piece = 2**12, long = MPI_COUNT_KIND
  integer :: pool, rank, count, primes, what, i
  integer(long) :: id, size, halves(2), part
  integer, pointer :: numbers(:), result
  type(MPI_Info) :: info
  type(c_ptr) :: address
  logical :: got

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Info_create(info)
  if (rank == 0) call MPI_Info_set(info, 'results', 'true')
  call MPIX_Pool_create(MPI_COMM_WORLD, info, pool)
  call MPI_Info_free(info)
  if (rank == 0) call MPIX_Pool_push(pool, 1_long, 0, [(i, i = 1, last)], 4_long * last)

  do
    call MPIX_Pool_take(pool, got, id, address, size)
    if (.not. got) exit
    count = int(size / 4)
    call c_f_pointer(address, numbers, [count])
    primes = 0
    if (count > piece) then
      call MPIX_Pool_push(pool, 2 * id, 0, numbers(:count / 2), size / 2)
      call MPIX_Pool_push(pool, 2 * id + 1, 0, numbers(count / 2 + 1:), size / 2)
      ! The count for task n comes from n itself if it is small, and else from -n.
      halves = [2 * id, 2 * id + 1] * merge(-1, 1, count / 2 > piece)
      call MPIX_Pool_submit(pool, -id, 0, primes, 0_long, 2, halves, 0)
    else if (id < 0) then
      do i = 0, 1
        call MPIX_Pool_get_input(pool, i, part, address, size)
        call c_f_pointer(address, result)
        primes = primes + result
      end do
    else
      primes = sum(merge(1, 0, is_prime(numbers)))
    end if
    call MPIX_Pool_finish(pool, primes, 4_long)
  end do

  do while (rank == 0)
    call MPIX_Pool_next_result(pool, -1, what, id, address, size)
    if (what /= MPIX_POOL_RESULTS) error stop 'the sum of all is missing'
    call c_f_pointer(address, result)
    if (id == -1) exit
  end do
  if (rank == 0) print '(a, i0, a)', 'Found ', result, ' primes'
  call MPIX_Pool_free(pool)
  call MPI_Finalize()
contains
  elemental logical function is_prime(number)
    integer, intent(in) :: number
    integer :: divisor
    is_prime = number > 1 .and. all([(mod(number, divisor) /= 0, divisor = 2, int(sqrt(real(number))))])
  end function
end program
