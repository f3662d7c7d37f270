# However a program is wrapped, it runs as one job on Campion, or fails and says why.
# test: ranks=alone timeout=120
set -euo pipefail
fails() { # fails WORDS COMMAND...
    if "${@:2}" >said 2>&1; then exit 1; fi
    grep "$1" said
}
is_one_job() { [[ $(mpiexec -n 2 "$@" 2>&1 | xargs) == '2 2' ]]; }
script() { printf '#!/bin/sh\n%s\n' "$1" >script && chmod +x script; }

# Stands in for MPICH: it greets its launcher if it has one, and is otherwise a job of one.
cat >library.c <<'END'
#include <stdlib.h>
#include <unistd.h>
int MPI_Init(int *count, char ***words) {
    char *launcher = getenv("PMI_FD"), answer;
    if (launcher && (write(atoi(launcher), "cmd=init\n", 9) < 0 || read(atoi(launcher), &answer, 1) < 1)) exit(9);
    return 0;
}
int MPI_Comm_size(int comm, int *size) { return *size = 1, 0; }
int MPI_Finalize(void) { return 0; }
END
cat >size.c <<'END'
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
    int size;
    MPI_Init(0, 0);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (count > 1 && system(words[1])) return 1;
    if (count < 2) printf("%d\n", size), fflush(stdout);
    return MPI_Finalize();
}
END
mkdir other
cc -shared -fPIC library.c -Wl,-soname,libmpi.so.12 -o other/libmpi.so.12
other=(-I"$PREFIX/include" size.c -Lother -l:libmpi.so.12)
rpath=-Wl,--disable-new-dtags,-rpath,$PWD/other
cc "${other[@]}" "$rpath" -o pinned
cc "${other[@]}" -o plain
cc "${other[@]}" "$rpath" -shared -fPIC -o module.so
cc -I"$PREFIX/include" size.c library.c -o built-in
mpicc size.c -o own

# A wrapper may empty the environment, and stay or not.
is_one_job env -i ./own
is_one_job python3 -c 'import subprocess; subprocess.run("./own", env={}, check=True)'

# No loader can replace a library that is built in, or that it is told to leave.
fails 'could not stand in' mpiexec -n 2 ./built-in
script './built-in; true'
fails 'could not stand in' mpiexec -n 2 ./script
fails 'could not stand in' env CAMPION_REDIRECT=0 mpiexec -n 2 ./pinned
# These are meant to be jobs of one.
[[ $(CAMPION_ALONE=1 mpiexec -n 2 ./built-in | xargs) == '1 1' ]]
[[ $(mpiexec -n 2 ./own ./built-in | xargs) == '1 1' ]]

if grep -qs libmpi.so.40 /usr/lib/python3/dist-packages/mpi4py/MPI*.so && [[ -e $PREFIX/lib/libmpi.so.40 ]]; then
    is_one_job /usr/bin/python3 -c 'from mpi4py import MPI; print(MPI.COMM_WORLD.size)'
fi

script 'exec ./pinned'
if [[ -z $(mpiexec printenv LD_AUDIT) ]]; then
    fails 'could not stand in' mpiexec -n 2 ./script
    exit
fi
is_one_job ./script
script 'LD_LIBRARY_PATH=$PWD/other sh -c ./plain; true'
is_one_job ./script
is_one_job python3 -c 'import subprocess; subprocess.run("./pinned", check=True)'
is_one_job python3 -c 'import ctypes; ctypes.CDLL("./module.so").main(1, None)'
is_one_job python3 -c 'import ctypes; ctypes.CDLL("other/libmpi.so.12", ctypes.RTLD_GLOBAL); ctypes.CDLL("./module.so").main(1, None)'
is_one_job valgrind -q ./pinned

# Programs with no MPI notice nothing, even those whose libraries need much static thread-local storage.
echo 'int puts(const char *), touch(void); int main(void) { return puts("2") < 0 || touch(); }' >main.c
for bytes in 3000 300000; do
    echo "__thread char room[$bytes]; int touch(void) { return room[$bytes - 1]; }" >room.c
    cc -shared -fPIC -ftls-model=initial-exec room.c -o room$bytes.so
    cc main.c ./room$bytes.so -o roomy$bytes
    is_one_job ./roomy$bytes
done
script 'valgrind -q ./roomy300000'
is_one_job ./script
for flag in -static -fsanitize={address,leak,undefined}; do
    if cc $flag main.c room.c -o tool && ./tool; then is_one_job ./tool; fi
done
# The fifth byte gives the word size.
[[ $(od -An -j4 -N1 -tu1 "$PREFIX/lib/campion/i686/audit.so") -eq 1 ]]
