! Handles, strings, statuses and sentinels under mpi_f08, with no array sections.
program handles
  use mpi_f08
  use, intrinsic :: iso_c_binding
  implicit none
  integer, asynchronous :: rank, taken
  integer :: length, count
  integer, target :: room(100)
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: text
  type(MPI_Comm) :: copy
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: statuses(2)
  type(MPI_File) :: file
  type(c_ptr) :: detached

  call MPI_Init()
  call MPI_Get_library_version(text, length)
  if (text(:7) /= "Campion" .or. length /= len_trim(text)) error stop 1
  call MPI_Comm_dup(MPI_COMM_WORLD, copy)
  if (copy == MPI_COMM_WORLD .or. .not. copy /= MPI_COMM_NULL) error stop 2
  call MPI_Comm_rank(copy, rank)

  call MPI_Irecv(taken, 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, copy, requests(1))
  call MPI_Isend(rank, 1, MPI_INTEGER, 1 - rank, 7, copy, requests(2))
  call MPI_Waitall(2, requests, statuses)
  call MPI_Get_count(statuses(1), MPI_BYTE, count)
  if (statuses(1)%MPI_SOURCE /= taken .or. statuses(1)%MPI_TAG /= 7 .or. count /= 4) error stop 3
  if (requests(2) /= MPI_REQUEST_NULL) error stop 4
  call MPI_Allreduce(MPI_IN_PLACE, taken, 1, MPI_INTEGER, MPI_SUM, copy)
  if (taken /= 1) error stop 5

  call MPI_Buffer_attach(room, 400)
  call MPI_Buffer_detach(detached, length)
  if (transfer(detached, 0_c_intptr_t) /= loc(room) .or. length /= 400) error stop 6

  call MPI_File_open(copy, "scratch", MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, file)
  call MPI_File_write_at_all(file, 4_MPI_OFFSET_KIND * rank, rank, 1, MPI_INTEGER, MPI_STATUS_IGNORE)
  call MPI_File_close(file)
  if (file /= MPI_FILE_NULL .or. MPI_STATUS_IGNORE%MPI_TAG /= 0 .or. MPI_Wtick() <= 0) error stop 7
  call MPI_Finalize()
end program
