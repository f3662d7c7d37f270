! Every form of buffer whose descriptor gfortran passes as it is, in a non-blocking call.
! test: ranks=1
module forms
  use mpi_f08
  implicit none
  type base
    integer :: first
  end type
  type, extends(base) :: wider
    integer :: second, third
  end type
  integer, parameter :: source(12) = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
  integer :: code
contains
  subroutine fill(a, count, datatype)
    type(*), asynchronous :: a(..)
    integer :: count
    type(MPI_Datatype) :: datatype
    type(MPI_Request) :: request
    call MPI_Irecv(a, count, datatype, 0, 0, MPI_COMM_SELF, request, code)
    if (code /= MPI_SUCCESS) return
    call MPI_Send(source, count, datatype, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
  end subroutine

  subroutine fill_any(a, count, datatype)
    class(*), asynchronous :: a(:)
    integer :: count
    type(MPI_Datatype) :: datatype
    call fill(a, count, datatype)
  end subroutine

  subroutine fill_class(a, count, datatype)
    class(base), asynchronous :: a(:)
    integer :: count
    type(MPI_Datatype) :: datatype
    call fill(a, count, datatype)
  end subroutine

  subroutine fill_pointers(numbers, records, datatype)
    integer, pointer :: numbers(:)
    type(base), pointer :: records(:)
    type(MPI_Datatype) :: datatype
    call fill(numbers(::2), 2, MPI_INTEGER)
    call fill(records, 3, datatype)
  end subroutine

  subroutine fill_assumed_size(a)
    integer :: a(2, *)
    call fill(a, 3, MPI_INTEGER)
    call fill(a(2, 3:4), 2, MPI_INTEGER)
  end subroutine

  subroutine check(is_right, what)
    logical :: is_right
    character(*) :: what
    if (.not. is_right) error stop what
  end subroutine
end module

program buffer_forms
  use forms
  implicit none
  integer, target, asynchronous :: n(8)
  type(wider), target, asynchronous :: w(4)
  character(4), asynchronous :: text(4)
  class(base), allocatable, asynchronous :: grown(:)
  integer, pointer :: numbers(:)
  type(base), pointer :: records(:)
  type(MPI_Datatype) :: one, three, absolute
  integer(MPI_ADDRESS_KIND) :: address

  call MPI_Init()
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
  call MPI_Type_contiguous(1, MPI_INTEGER, one)
  call MPI_Type_contiguous(3, MPI_INTEGER, three)
  call MPI_Type_commit(one)
  call MPI_Type_commit(three)

  n = 0
  call fill_any(n(1:3), 3, MPI_INTEGER)
  call fill_any(n(8:4:-2), 2, MPI_INTEGER)
  call check(all(n == [1, 2, 3, 0, 0, 2, 0, 1]), 'CLASS(*) of integers')

  w = wider(0, 0, 0)
  call fill_any(w(::2), 5, MPI_INTEGER)
  call check(all(transfer(w, n) == [1, 2, 3, 0, 0, 0, 4, 5, 0, 0, 0, 0]), 'CLASS(*) of records')

  w = wider(0, 0, 0)
  call fill_class(w(4:1:-2), 24, MPI_BYTE)
  call check(all(transfer(w, n) == [0, 0, 0, 4, 5, 6, 0, 0, 0, 1, 2, 3]), 'a CLASS section')

  allocate(grown(4), source=wider(0, 0, 0))
  call fill(grown, 1, three)
  call fill(grown(3:), 6, MPI_INTEGER)
  select type (grown)
  type is (wider)
    call check(all(transfer(grown, n) == [1, 2, 3, 0, 0, 0, 1, 2, 3, 4, 5, 6]), 'an allocated CLASS array')
  end select

  w = wider(0, 0, 0)
  numbers => w%third
  records => w%base
  call fill_pointers(numbers, records, one)
  call check(all(transfer(w, n) == [1, 0, 1, 2, 0, 0, 3, 0, 2, 0, 0, 0]), 'pointers to components')

  ! Two integers could be in the first record, or one in each of two.
  w = wider(0, 0, 0)
  call fill_class(w, 2, MPI_INTEGER)
  call check(code /= MPI_SUCCESS .and. all(transfer(w, n) == 0), 'an ambiguous call')

  text = ''
  call fill(text(4:1:-2), 8, MPI_CHARACTER)
  call check(all(transfer(text(4:1:-2), n) == [1, 2]) .and. all(text(1:3:2) == ''), 'strings')
  text = ''
  call fill_any(text(:2), 8, MPI_CHARACTER)
  call check(all(transfer(text(:2), n) == [1, 2]) .and. all(text(3:) == ''), 'CLASS(*) of strings')

  n = 0
  call fill_assumed_size(n)
  call check(all(n == [1, 2, 3, 0, 0, 1, 0, 2]), 'an assumed size')

  n = 0
  call fill(n(5:4:2), 0, MPI_INTEGER)
  call fill(n(::2), 0, MPI_INTEGER)
  call check(code == MPI_SUCCESS .and. all(n == 0), 'no elements')
  call fill(n(2), 2, MPI_INTEGER)
  call MPI_Get_address(n(8:1:-2), address)
  call MPI_Type_create_hindexed(1, [1], [address], MPI_INTEGER, absolute)
  call MPI_Type_commit(absolute)
  call MPI_Sendrecv(7, 1, MPI_INTEGER, 0, 0, MPI_BOTTOM, 1, absolute, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
  call MPI_F_sync_reg(n)
  call check(all(n == [0, 1, 2, 0, 0, 0, 0, 7]), 'a scalar and MPI_BOTTOM')
  call MPI_Finalize()
end program
