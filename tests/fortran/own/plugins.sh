# Plug-ins that Python loads privately all have their sentinels recognised, however they were linked.
# test: timeout=120
plugin() { # plugin NAME INTERFACE FLAGS...
    cat >"$1.f90" <<END
subroutine work() bind(c)
  $2
  integer :: e, total, n
  logical :: is_up
  call MPI_Initialized(is_up, e)
  if (.not. is_up) call MPI_Init(e)
  total = 21
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
  if (total /= 42) error stop 'MPI_IN_PLACE in $1'
  call MPI_Sendrecv(total, 1, MPI_INTEGER, 0, 5, n, 1, MPI_INTEGER, 0, 5, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
  if (any(transfer(MPI_STATUS_IGNORE, [0]) /= 0)) error stop 'MPI_STATUS_IGNORE in $1'
end
END
    mpifort -w -fPIC -shared "$1.f90" -o "$1.so" "${@:3}"
}
echo '{ global: work; local: *; };' >only_work
plugin header "include 'mpif.h'"
plugin module 'use mpi'
plugin f08 'use mpi_f08'
plugin symbolic "include 'mpif.h'" -Wl,-Bsymbolic
plugin hidden 'use mpi' -Wl,--version-script=only_work
plugin hidden_f08 'use mpi_f08' -Wl,--version-script=only_work
# These have common blocks of their own, as a plug-in that was built against MPICH has.
echo 'int mpipriv1_[7];' >blocks.c
mpicc -fPIC -c blocks.c
plugin own "include 'mpif.h'" blocks.o
plugin own_too 'use mpi' blocks.o

cat >load.py <<'END'
import ctypes, sys
plugins = [ctypes.CDLL(f"./{name}.so", ctypes.RTLD_LOCAL) for name in sys.argv[1:]]
for plugin in plugins:
    plugin.work()
plugins[0].MPI_Finalize()
END
mpiexec -n 2 python3 load.py header module f08 symbolic hidden hidden_f08 own own_too
mpiexec -n 2 python3 load.py own own_too hidden_f08 hidden symbolic f08 module header
