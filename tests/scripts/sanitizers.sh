# Each sanitizer passes a correct program with no setting, and still finds a real mistake. Valgrind's correct
# program is tools/memcheck.c.
# test: args=address networks=none
# test: args=thread networks=none
# test: args=valgrind networks=none timeout=120
tool=$1 under=()
build() { mpicc -g -pthread -I"$ROOT/tests/c" "$ROOT/tests/c/tools/$1.c" -o "$1" "${@:2}"; }
finds() { ! "${@:2}" 2>log && grep -E "$1" log || { cat log; false; }; }

if [[ $tool == valgrind ]]; then
    under=(valgrind -q --read-inline-info=no --error-exitcode=9)
    overrun='Invalid write|[Uu]naddressable byte'
    build overrun
else
    overrun=heap-buffer-overflow
    build handoffs -fsanitize="$tool"
    mpiexec -n 2 ./handoffs
    [[ $tool == thread ]] || build overrun -fsanitize=address
fi

if [[ $tool == thread ]]; then
    finds "Location is global 'raced'" mpiexec -n 2 ./handoffs race
    exit
fi
for case in 'inline 12' 'buffered 1000' 'pipelined 100000' 'direct 8000000'; do
    export CAMPION_WAY=${case% *}
    [[ $tool == valgrind ]] || mpiexec -n 2 ./overrun $case 0
    finds "$overrun" mpiexec -n 1 ./overrun $case 1 : -n 1 "${under[@]}" ./overrun $case 1
done
