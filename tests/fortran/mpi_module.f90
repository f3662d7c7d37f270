! The mpi module: strings, callbacks, memory and errors.
! test: ranks=2
module callbacks
  use mpi
  implicit none
  integer(MPI_ADDRESS_KIND) :: deleted = 0
contains
  subroutine add_state(comm, key, state, old, new, flag, ierror)
    integer :: comm, key, ierror
    integer(MPI_ADDRESS_KIND) :: state, old, new
    logical :: flag
    new = old + state
    flag = .true.
    ierror = MPI_SUCCESS
  end subroutine

  subroutine note(comm, key, value, state, ierror)
    integer :: comm, key, ierror
    integer(MPI_ADDRESS_KIND) :: value, state
    deleted = value
    ierror = MPI_SUCCESS
  end subroutine

  subroutine append(in, inout, count, datatype)
    integer :: count, datatype, in(count), inout(count)
    inout = 10 * in + inout
  end subroutine

  subroutine query(state, status, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: status(MPI_STATUS_SIZE), ierror
    status(MPI_TAG) = int(state)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine release(state, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: ierror
    deleted = state
    ierror = MPI_SUCCESS
  end subroutine
end module

program mpi_module
  use callbacks
  use, intrinsic :: iso_c_binding
  implicit none
  integer :: e, rank, info, length, key, copy, op, joined, request, status(MPI_STATUS_SIZE)
  integer(MPI_ADDRESS_KIND) :: value
  character(MPI_MAX_ERROR_STRING) :: text
  logical :: flag
  type(c_ptr) :: memory
  real(8), pointer :: numbers(:)

  call MPI_Init(e)
  call MPI_Comm_rank(comm=MPI_COMM_WORLD, rank=rank, ierror=e)

  call MPI_Info_create(info, e)
  call MPI_Info_set(info, "  colour ", " deep red  ", e)
  text = "untouched"
  length = len(text)
  call MPI_Info_get_string(info, "shape", length, text, flag, e)
  if (flag .or. text /= "untouched") error stop 1
  call MPI_Info_get_string(info, "colour", length, text, flag, e)
  if (.not. flag .or. text /= "deep red" .or. length /= 8) error stop 2
  length = 2
  call MPI_Info_get_string(info, "colour", length, text, flag, e)
  if (text /= "de" .or. length /= 8) error stop 8

  call MPI_Comm_create_keyval(add_state, note, key, 2_MPI_ADDRESS_KIND**40, e)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 3_MPI_ADDRESS_KIND, e)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
  call MPI_Comm_get_attr(copy, key, value, flag, e)
  call MPI_Comm_free(copy, e)
  if (value /= 2_MPI_ADDRESS_KIND**40 + 3 .or. deleted /= value) error stop 3

  call MPI_Op_create(append, .false., op, e)
  call MPI_Allreduce(rank + 1, joined, 1, MPI_INTEGER, op, MPI_COMM_WORLD, e)
  if (joined /= 12) error stop 4

  value = 77
  call MPI_Grequest_start(query, release, release, value, request, e)
  call MPI_Grequest_complete(request, e)
  call MPI_Wait(request, status, e)
  if (status(MPI_TAG) /= 77 .or. deleted /= 77) error stop 5

  call MPI_Alloc_mem(80_MPI_ADDRESS_KIND, MPI_INFO_NULL, memory, e)
  call c_f_pointer(memory, numbers, [10])
  call MPI_Sizeof(numbers, length, e)
  if (length /= 8) error stop 6
  call MPI_Free_mem(numbers, e)

  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, e)
  call MPI_Send(rank, 1, MPI_INTEGER, 9, 0, MPI_COMM_WORLD, key)
  call MPI_Error_string(key, text, length, e)
  if (index(text, "dest is 9") == 0 .or. length /= len_trim(text)) error stop 7
  call MPI_Finalize(e)
end program
