# The user's own line comes first in C++ behind a library, in Fortran and in Python, whoever has the GIL.
# test: networks=none
has() { grep -qF -- "$1" said || { echo "no \"$1\" in:" && cat said && exit 1; }; }
fails() { ! mpiexec "$@" >said 2>&1 || { echo "no failure of $*" && exit 1; }; }

cat >library.cpp <<'.'
#include <mpi.h>
namespace solver {
template <class T> void wait_for(T *value) { MPI_Recv(value, 1, MPI_INT, 0, 3, MPI_COMM_SELF, MPI_STATUS_IGNORE); }
void solve(int steps) { wait_for(&steps); }
}
.
cat >user.cpp <<'.'
#include <mpi.h>
namespace solver { void solve(int); }
struct Model { void step() { solver::solve(1); } };
int main() { MPI_Init(0, 0); Model().step(); }
.
mpicxx -g -shared -fPIC library.cpp -o libsolver.so
mpicxx -g user.cpp -o user -L. -lsolver -Wl,-rpath,"$PWD"
fails -n 1 ./user
has "MPI_Recv at user.cpp:3 waits"
has "through solver::solve at library.cpp:4 > solver::wait_for at library.cpp:3"
has "called from main at user.cpp:4"
mpicxx user.cpp -o user -L. -lsolver -Wl,-rpath,"$PWD" && strip -g libsolver.so
fails -n 1 ./user
has "MPI_Recv in Model::step waits"

cat >user.f90 <<'.'
module halo
contains
  subroutine exchange
    use mpi_f08
    call MPI_Send(1, 1, MPI_INTEGER, 9, 0, MPI_COMM_WORLD)
  end subroutine
end module
program user
  use mpi_f08
  use halo
  call MPI_Init
  call exchange
end program
.
mpifort -g user.f90 -o user
fails -n 1 ./user
has "called at user.f90:5"
has "at user.f90:12"
# gfortran's run-time library keeps its signals.
sed -i 's/call exchange/call abort/' user.f90 && mpifort -g user.f90 -o user
fails -n 1 ./user
has "Backtrace"
if grep "has crashed" said; then exit 1; fi

# CDLL lets go of the GIL, as mpi4py does, and PyDLL keeps it.
mkdir site-packages
cat >site-packages/library.py <<'.'
def receive(mpi):
    mpi.MPI_Recv(None, 0, 0x4C000405, 0, 0, 0x44000001, 1)
.
cat >user.py <<'.'
import ctypes, sys, threading, library
def step():
    if "crash" in sys.argv: ctypes.memset(0, 0, 1)
    library.receive(mpi)
mpi = getattr(ctypes, sys.argv[1])("libmpi.so.12")
mpi.MPI_Init(None, None)
if "thread" in sys.argv: threading.Thread(target=threading.Event().wait, daemon=True).start()
step()
.
export PYTHONPATH=$PWD/site-packages PYTHONDONTWRITEBYTECODE=1
for how in CDLL PyDLL "CDLL thread"; do
    fails -n 2 python3 user.py $how
    has "MPI_Recv at user.py:4 waits"
    has "through receive at library.py:2"
    has "called from <module> at user.py:8"
done
fails -n 1 python3 -c 'import atexit, ctypes; mpi = ctypes.CDLL("libmpi.so.12"); mpi.MPI_Init(0, 0); atexit.register(mpi.MPI_Abort, 0x44000000, 3)'
has "called in Python, outside the script"
fails -n 1 python3 user.py CDLL crash
has "step at user.py:3"
fails -n 1 python3 -X faulthandler user.py CDLL crash
has 'user.py", line 3 in step'
