# Holds both ABIs against MPICH's own headers: constants, layouts, prototypes, and running programs.
# test: abi=both timeout=300
theirs=$("$ROOT/scripts/fetch" mpich)/include
if [[ $ABI == mpich ]]; then header=mpi.h library=mpi define=; else header=mpi_abi.h library=mpi_abi define=-DMPI_ABI; fi
build() { cc $define -w -I"$1" -I"$ROOT/tests/c" "$2" -o program -L"$PREFIX/lib" -Wl,-rpath,"$PREFIX/lib" -l$library -lm; }

# Every upper-case MPI_ name in their header, so that one which we lack fails to compile.
not_constants='MPI_(SOURCE|TAG|ERROR|ABI|H_ABI|INCLUDED|FILE_DEFINED|PROTO_H_INCLUDED|.*_FMT_.*|F(08)?_STATUS(ES)?_IGNORE)'
not_constants+='|MPI_T_(VERBOSITY|BIND|SCOPE|PVAR_CLASS)_INVALID'
cc -E -dD -I"$theirs" "$theirs/$header" | sed '/^#undef/d; /enum QMPI_Functions_enum/,/}/d' |
    grep -owE 'MPI_[A-Z0-9_]+' | sort -u | grep -vxE "$not_constants" >names
(($(wc -l <names) > 350))
if [[ $ABI == mpich ]]; then printf '%s\n' MPIX_ERR_{PROC_FAILED,PROC_FAILED_PENDING,REVOKED} MPIX_{C_FLOAT16,BFLOAT16} >>names; fi
{
    echo '#include <mpi.h>
#include <stddef.h>
#include <stdio.h>
#define SHOW(x) printf("%s %lld\n", #x, (long long)(x));
#define SHOW_FUNCTION(x) printf("%s %d\n", #x, (size_t)(x) < 4096 ? (int)(size_t)(x) : -1);
int main(void) {'
    sed -E 's/.*_DUP_FN/SHOW_FUNCTION(&)/; t; s/.*/SHOW(&) SHOW(sizeof(&))/' names
    printf 'SHOW(offsetof(MPI_Status, MPI_%s))\n' SOURCE TAG ERROR
    printf 'SHOW(sizeof(MPI_%s))\n' Status Aint Count Offset Comm Datatype Errhandler File Group Info Message Op Request Session Win
    echo '}'
} >constants.c
build "$theirs" constants.c && ./program >theirs.txt
build "$PREFIX/include" constants.c && ./program >ours.txt
diff theirs.txt ours.txt

# Our prototypes after theirs: the compiler refuses any that differ. The removed functions take const here.
{
    echo '#include <mpi.h>'
    grep -E '^[A-Za-z_]+ P?MPI_\w+\(' "$PREFIX/include/$header" | grep -vE '_(c2f|f2c)\(|MPI_(Address|Type_hindexed|Type_struct)\('
} >prototypes.c
cc $define -fsyntax-only -I"$theirs" prototypes.c

# Each function that they declare is exported under both of its names.
cc $define -E -I"$theirs" "$theirs/mpi.h" | grep -oE '\bP?MPI_[A-Z][a-z_][a-z0-9_]*\(' | tr -d '(' | sort -u >declared
nm -D --defined-only --format=just-symbols "$PREFIX/lib/lib$library.so" | sort >exported
(($(wc -l <declared) > 1300))
diff /dev/null <(comm -23 declared exported)

for source in examples/c/heat.c tests/c/communicators/caching.c; do
    build "$theirs" "$ROOT/$source"
    mpiexec -n 2 ./program
done
