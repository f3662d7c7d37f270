# What a rank has written to Fortran's units is kept when it aborts, or when an error ends it.
# test: timeout=120
cat >program.f90 <<'END'
use mpi_f08
character(9) :: how, word
integer :: log, rank
call get_command_argument(1, how)
call MPI_Init()
call MPI_Comm_rank(MPI_COMM_WORLD, rank)
print '(a, i0)', 'printed by ', rank
call MPI_Barrier(MPI_COMM_WORLD)
if (rank > 0) call MPI_Barrier(MPI_COMM_WORLD)
open(newunit=log, file='log')
write(log, '(a)') 'logged'
open(20, file='numbered', form='unformatted')
write(word, '(a)') 'numbered'
write(20) word
write(*, '(a)', advance='no') 'unfinished'
if (how == 'error') call MPI_Send(log, 1, MPI_INTEGER, 99, 0, MPI_COMM_WORLD)
if (how == 'abort') call MPI_Abort(MPI_COMM_WORLD, 3)
! The unit is locked during this statement.
print *, abort_here()
contains
  integer function abort_here()
    call MPI_Abort(MPI_COMM_WORLD, 3)
    abort_here = 0
  end function
end
END
mpifort program.f90 -o program
for launcher in '' 'mpiexec -n 2'; do
    for how in abort error inside; do
        rm -f log numbered
        if $launcher ./program $how >output; then exit 1; fi
        grep logged log
        grep numbered numbered
        [[ $how == inside && ! $launcher ]] && continue
        grep 'printed by 0' output
        grep unfinished output
        [[ ! $launcher ]] || grep 'printed by 1' output
    done
done
