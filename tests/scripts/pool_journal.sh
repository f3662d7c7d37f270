# A pool resumes from its journal after a kill, damage and a disk that takes no more.
# test: ranks=alone
set -euo pipefail
mpicc -I "$ROOT/tests/c" "$ROOT/tests/c/pool/journal.c" -o pool
has() { grep -q "$1" out || { cat out && false; }; }
fails() { ! "$@" >out 2>&1; }

fails mpiexec -n 3 ./pool killed 40
mpiexec -n 2 ./pool killed >out 2>&1
has 'is cut short, as by a kill'
has 'resumed=[1-9]'
mpiexec -n 4 ./pool killed >out 2>&1
has 'resumed=63 ran=0'

mpiexec -n 1 ./pool damaged >out 2>&1
printf 'damage' | dd of=damaged/1-0.journal bs=1 seek=2000000 conv=notrunc status=none
mpiexec -n 2 ./pool damaged >out 2>&1
has '1-0.journal is damaged at byte 19[6-9]'
has 'resumed=[1-9][0-9] ran=[1-9]'

fails mpiexec -n 3 ./pool full -500000
has 'cannot write its journal .*File too large'
mpiexec -n 3 ./pool full >out 2>&1
has 'resumed=[1-9]'

fails mpiexec -n 2 ./pool namesakes twice
has 'task 64 has been pushed twice'
fails mpiexec -n 2 ./pool out
has 'cannot use its journal'
fails mpiexec -n 1 ./pool one : -n 1 ./pool other
has 'name one that all hosts share'
