# Default integers of 8 bytes are refused by each interface, since the library would fill only half of them.
# test: timeout=120
for interface in "include 'mpif.h'" 'use mpi' 'use mpi_f08'; do
    printf '%s\n' "$interface" 'integer :: rank, e' 'call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)' end >program.f90
    mpifort -c program.f90
    if mpifort -fdefault-integer-8 -c program.f90 2>said; then echo "$interface takes them" && exit 1; fi
    grep -E 'drop_fdefault_integer_8|passed INTEGER.8.|no specific subroutine' said
done
