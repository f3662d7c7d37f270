# Where gfortran cannot pass a component in place, mpifort refuses the source and leaves no object.
# test: timeout=120
refuses() { # refuses WORDS MODULE DECLARATION BUFFER...
    {
        echo "subroutine s(a, c); use $2; use records; $3 :: a(:); type(cell) :: c(:); type(MPI_Request) :: r"
        printf 'call MPI_Irecv(%s, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, r)\n' "${@:4}"
        echo end
    } >s.f90
    if mpifort -c s.f90 2>said; then echo "it took $*" && exit 1; fi
    cat said
    grep -q 's.f90:2.* MPI_IRECV keeps its buffer' said
    grep -q "$1" said
    [[ ! -e s.o ]]
}
echo 'module records; type cell; integer :: id, age; end type; end module
module indirect; use mpi_f08; end module' >modules.f90
mpifort -c modules.f90
refuses 'component of a CLASS array' mpi_f08 'class(cell)' a%id
refuses "another file's module" indirect 'type(cell)' a%id

# Beside a component, a CLASS(*) buffer has no size.
cat >both.f90 <<'END'
use mpi_f08
use records
type(cell) :: c(2)
class(*), allocatable :: a(:)
type(MPI_Request) :: r
allocate(a(2), source=1)
call MPI_Init()
call MPI_Irecv(c%id, 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF, r)
call MPI_Isend(a, 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF, r)
end
END
mpifort both.f90 -o both
if mpiexec -n 1 ./both 2>said; then exit 1; fi
grep 'MPI_Isend.*SELECT TYPE' said
