# In a wheel, which holds no links, all of a library's names still lead to one MPI.
# test: ranks=alone
set -euo pipefail
cp -a "$PREFIX" tree
PYTHONPATH=$ROOT/packaging/wheel python3 -B -c 'import links, pathlib; links.replace_links(pathlib.Path("tree"))'
[[ -z $(find tree -type l) ]]

python3 - <<'END'
import ctypes, os

def address(name: str, symbol: str) -> int:
    return ctypes.cast(ctypes.CDLL(os.path.abspath("tree/lib/" + name))[symbol], ctypes.c_void_p).value

assert address("libmpi.so.12", "MPI_Init") == address("libmpich.so.12", "MPI_Init")
if os.path.exists("tree/lib/libmpifort.so.12"):
    assert address("libmpifort.so.12", "mpi_init_") == address("libmpichfort.so.12", "mpi_init_")
END

# A program that asks for Debian's name alone.
cc "$ROOT/examples/c/heat.c" -Itree/include -c
nm -u heat.o | awk '/MPI_/ { print "void " $2 "(void) {}" }' | cc -shared -fPIC -x c - -Wl,-soname,libmpich.so.12 -o debian.so
cc heat.o debian.so -lm -o heat
tree/bin/mpirun -n 2 ./heat | grep "agrees with"
rm -r tree
