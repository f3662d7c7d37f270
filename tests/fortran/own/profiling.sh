# A profiler sees each Fortran call once, whether it replaces C's names or those of both languages.
# test: timeout=120
cat >c.c <<'END'
#include <mpi.h>
#include <stdio.h>
int MPI_Barrier(MPI_Comm comm) { puts("C"); return PMPI_Barrier(comm); }
END
cat >fortran.f90 <<'END'
subroutine MPI_Barrier(comm, ierror)
  integer :: comm, ierror
  print '(a)', 'classic'
  call PMPI_Barrier(comm, ierror)
end
subroutine MPI_Barrier_f08(comm, ierror)
  use mpi_f08, only: MPI_Comm, PMPI_Barrier
  type(MPI_Comm) :: comm
  integer, optional :: ierror
  print '(a)', 'f08'
  call PMPI_Barrier(comm, ierror)
end
END
cat >program.f90 <<'END'
subroutine classic()
  use mpi
  integer :: e
  call MPI_Barrier(MPI_COMM_WORLD, e)
  call PMPI_Barrier(MPI_COMM_WORLD, e)
end
use mpi_f08
call MPI_Init()
call classic()
call MPI_Barrier(MPI_COMM_WORLD)
call PMPI_Barrier(MPI_COMM_WORLD)
call MPI_Finalize()
end
END
mpicc -fPIC -shared c.c -o c.so
mpifort -fPIC -shared fortran.f90 -o fortran.so
mpifort program.f90 -o program
[[ $(mpiexec -n 1 env LD_PRELOAD=./c.so ./program | xargs) == 'C C' ]]
[[ $(mpiexec -n 1 env LD_PRELOAD=./c.so:./fortran.so ./program | xargs) == 'classic f08' ]]

# No profiling name, in any of its spellings, shares its code with a name that calls C's MPI_ function.
nm -D --defined-only "$PREFIX/lib/libmpifort.so" | awk '
    $3 ~ /^pmpi/ { profiling[$1] = $3; count++ }
    $3 ~ /^mpi/ { plain[$1] }
    END { for (at in profiling) if (at in plain) { print profiling[at]; exit 1 }; exit count < 1000 }'
