# Holds libmpi.so.40 and its companions against an installed Open MPI: values, sizes, symbols, and programs that
# are built with its headers, modules and libraries. That is Debian's 4.1, or conda-forge's 5.0 if OPEN_MPI=conda.
# test: abi=openmpi timeout=300
if [[ ${OPEN_MPI:-} == conda ]]; then
    libraries=$("$ROOT/scripts/fetch" openmpi-peer)/lib
    headers=$libraries/../include modules=$libraries/../include
else
    libraries=$("$ROOT/scripts/fetch" openmpi-debian)/usr/lib/$(cc -print-multiarch)
    headers=$libraries/openmpi/include modules=$(echo "$libraries"/fortran/gfortran-mod-*/openmpi)
fi
# With an RPATH, which the loader prefers to everything else.
theirs=(-w -I"$headers" -I"$modules" -I"$ROOT/tests/c" -L"$libraries" -Wl,--allow-shlib-undefined,--disable-new-dtags,-rpath,"$libraries")
defined() { nm -D --defined-only --format=just-symbols "$@" | LC_ALL=C sort -u; }
all_of() { # all_of LEAST OURS...: each of the names on standard input is defined.
    LC_ALL=C sort -u >wanted
    (($(wc -l <wanted) >= $1))
    diff /dev/null <(LC_ALL=C comm -23 wanted <(cd "$PREFIX/lib" && defined "${@:2}"))
}

# Every upper-case name in their header, so that one which we lack fails to compile. An address shows as its symbol.
not_constants='MPI_((SUB)?VERSION|SOURCE|TAG|ERROR|F(08)?_STATUS(ES)?_IGNORE|ATTR_PREDEFINED_KEY_MAX|INFO_KEY_.*|[LU]B|COMBINER_.*_INTEGER)'
cc -E -dD -I"$headers" "$headers/mpi.h" | grep -owE 'MPI_[A-Z0-9_]+|OMPI_COMM_TYPE_\w+' | sort -u |
    grep -vxE "$not_constants|OMPI_COMM_TYPE_NODE" >names
(($(wc -l <names) > 310))
{
    echo '#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>
static void show(const char *name, long long value) {
    Dl_info place;
    if (dladdr((void *)value, &place)) printf("%s %s\n", name, place.dli_sname);
    else printf("%s %lld\n", name, value);
}
#define SHOW(x) show(#x, (long long)(x));
int main(void) {'
    sed -E 's/^MPI_ERR_(PROC_FAILED.*|REVOKED)/#ifndef &\n#define & MPIX_ERR_\1\n#endif\nSHOW(&)/; t; s/.*/SHOW(&)/' names
    printf 'SHOW(offsetof(MPI_Status, MPI_%s))\n' SOURCE TAG ERROR
    printf 'SHOW(sizeof(MPI_%s))\n' Status Aint Count Offset Fint Comm
    echo '}'
} >constants.c
cc constants.c -fPIC -w -I"$headers" -L"$PREFIX/lib" -Wl,-rpath,"$PREFIX/lib" -l:libmpi.so.40 -ldl -o program
./program >theirs.txt
mpicc_openmpi constants.c -fPIC -w -ldl -o program
./program >ours.txt
diff theirs.txt ours.txt

# Fortran's integers, in both directions.
{
    echo '#include "check.h"
#define KINDS(X) X(Comm, Comm) X(Datatype, Type) X(Errhandler, Errhandler) X(File, File) X(Group, Group) X(Info, Info) \
    X(Message, Message) X(Op, Op) X(Request, Request) X(Session, Session) X(Win, Win)
#define C2F(type, stem) , MPI_##type: MPI_##stem##_c2f
#define F2C(type, stem) , MPI_##type: MPI_##stem##_f2c
#define BOTH(x, n) CHECK(_Generic(x KINDS(C2F))(x) == n && _Generic(x KINDS(F2C))(n) == x);
int main(void) {'
    sed -nE 's/^ *parameter *\((MPI_\w+) *= *([0-9]+)\)/BOTH(\1, \2)/ip' "$headers"/mpif-{,io-}handles.h
    echo '}'
} >integers.c
(($(grep -c ^BOTH integers.c) > 100))
mpicc_openmpi -I"$ROOT/tests/c" integers.c -o program
./program

# Programs set aside room for their copies of the objects.
sizes() { nm -D -S --defined-only "$1/libmpi.so.40" | awk '$4 ~ /^ompi_/ && $3 ~ /[BD]/ { print $4, $2 }' | LC_ALL=C sort; }
LC_ALL=C join <(sizes "$PREFIX/lib") <(sizes "$libraries") | awk '$2 != $3 { print; exit 1 } END { exit NR < 100 || $2 != $3 }'

defined "$libraries/libmpi.so.40" | grep -E '^(P?MPIX?_[A-Z][a-z_][a-z0-9_]*|OMPI_C_.*)$' | all_of 800 libmpi.so.40

# With and without copies of the objects, at high and at low addresses.
cc "$ROOT/examples/c/heat.c" "${theirs[@]}" -l:libmpi.so.40 -lm -fPIC -o program
mpiexec -n 2 ./program
cc "$ROOT/tests/c/environment/openmpi.c" "${theirs[@]}" -l:libmpi.so.40 -fno-pie -no-pie -o program
mpiexec -n 2 ./program
cc "$ROOT/tests/c/environment/openmpi.c" "${theirs[@]}" -l:libmpi.so.40 -Wl,--no-as-needed -lopen-pal -o program
mpiexec -n 2 sh -c ./program

if [[ -e $PREFIX/lib/libmpi_mpifh.so.40 ]]; then
    fortran=(libmpi_usempif08.so.40 libmpi_usempi_ignore_tkr.so.40 libmpi_mpifh.so.40)
    # Left out: two procedures that no standard has, and what a newer gfortran says of its own types.
    (cd "$libraries" && defined "${fortran[@]}") | grep -E '^(p?mpix?_.*[^_]_|__mpi.*_MOD_.*|ompi_f08_mpi_.*)$' |
        grep -vE 'session_set_info|ineighbor_alltoallv_init|iso_c_binding' | all_of 2000 libmpi_mpifh.so.40
    for source in tests/fortran/include_file.f tests/foreign/handles.f90 tests/foreign/handles_f08.f90; do
        gfortran -fallow-argument-mismatch "$ROOT/$source" "${theirs[@]}" -Wl,--no-as-needed "${fortran[@]/#/-l:}" -l:libmpi.so.40 -o program
        mpiexec -n 2 ./program
    done
fi

if [[ -e $PREFIX/lib/libmpi_cxx.so.40 && -e $libraries/libmpi_cxx.so.40 ]]; then
    # The weak ones are inline in the header, and so come with each program.
    nm -D --defined-only "$libraries/libmpi_cxx.so.40" | awk '$2 !~ /[WV]/ && $3 ~ /^_ZN3MPI|(op|fn)_intercept$/ { print $3 }' |
        all_of 90 libmpi_cxx.so.40
    c++ -O2 "$ROOT/tests/foreign/bindings.cpp" "${theirs[@]}" -l:libmpi_cxx.so.40 -l:libmpi.so.40 -o program
    mpiexec -n 2 ./program
fi
