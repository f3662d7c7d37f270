# Programs that were built for another library: an RPATH is overridden, and an old Open MPI is refused.
# test: ranks=alone
set -euo pipefail
mkdir -p other/lib other/bin
echo 'int MPI_Get_library_version(char *text, int *length) { return *text = *length = 0; }' >library.c
echo '#include <stdio.h>
int MPI_Get_library_version(char *, int *);
int show(void) { static char text[8192]; int length; MPI_Get_library_version(text, &length); return printf("[%.7s]", text) < 0; }' >show.c
echo 'int show(void); int main(void) { return show(); }' >main.c
rpath=(-Lother/lib -Wl,--disable-new-dtags,-rpath,'$ORIGIN/../lib')

for name in libmpi.so.12 libmpich.so.12 libmpi_abi.so.1 libmpi.so.{20,40}; do
    cc -shared -fPIC library.c -Wl,-soname,$name -o other/lib/$name
done
for name in libmpi.so.12 libmpich.so.12 libmpi_abi.so.1 libmpi.so.40; do
    [[ -e $PREFIX/lib/$name ]] || continue
    # The program needs MPI only through another library, as large ones do.
    cc -shared -fPIC show.c "${rpath[@]}" -l:$name -o other/lib/libshow.so
    cc main.c "${rpath[@]}" -lshow -o other/bin/program
    [[ $(CAMPION_REDIRECT=0 mpiexec other/bin/program) == '[]' ]]
    [[ $(mpiexec other/bin/program) == '[Campion]' ]]
    [[ $(mpiexec env A=b other/bin/program) == '[Campion]' ]]
done

# An interpreter needs no MPI itself, and then loads a module that needs the Fortran library.
if [[ -e $PREFIX/lib/libmpifort.so.12 ]]; then
    echo 'void internal_to_mpich(void); void call(void) { internal_to_mpich(); }' >fortran.c
    cc -shared -fPIC fortran.c -Wl,-soname,libmpifort.so.12 -o other/lib/libmpifort.so.12
    echo '#include <dlfcn.h>
int main(void) { return !dlopen("libmpifort.so.12", RTLD_NOW); }' >interpreter.c
    cc interpreter.c "${rpath[@]}" -ldl -o other/bin/interpreter
    if CAMPION_REDIRECT=0 mpiexec other/bin/interpreter; then exit 1; fi
    mpiexec other/bin/interpreter
fi

if [[ -e $PREFIX/lib/libmpi.so.40 ]]; then
    # A program names parts of Open MPI that this host lacks. One that has no MPI gets the real ones.
    cc -shared -fPIC library.c -Wl,-soname,libopen-pal.so.40 -o other/lib/libopen-pal.so.40
    cc main.c show.c "${rpath[@]}" -l:libopen-pal.so.40 -o other/bin/tool
    cc main.c show.c -Lother/lib -l:libmpi.so.40 -Wl,--no-as-needed -l:libopen-pal.so.40 -o other/bin/program
    [[ $(mpiexec other/bin/program) == '[Campion]' && $(mpiexec other/bin/tool) == '[]' ]]

    # mpi4py opens libmpi.so in its environment, and picks its module by the symbols there.
    if [[ $(mpiexec printenv LD_AUDIT) ]]; then
        mkdir environment && cp other/lib/libmpi.so.40 environment && ln -s libmpi.so.40 environment/libmpi.so
        mpiexec python3 -c 'import ctypes; ctypes.CDLL("environment/libmpi.so").ompi_mpi_comm_self'
    fi
fi

cc main.c show.c "${rpath[@]}" -l:libmpi.so.20 -o other/bin/program
if mpiexec -n 2 other/bin/program 2>errors; then exit 1; fi
grep 'built for Open MPI.*rebuild it' errors
