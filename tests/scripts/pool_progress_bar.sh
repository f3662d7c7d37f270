# The pool's example draws its bar on a terminal, and nowhere else.
# test: ranks=alone
set -euo pipefail
mpicc "$ROOT/examples/c/task_pool.c" -o task_pool
script -qec 'mpiexec -n 3 ./task_pool' /dev/null >terminal </dev/null
grep -q '#] 127 of 127 done' terminal
mpiexec -n 3 ./task_pool >plain 2>&1
[[ $(<plain) == "127 tasks found 43390 primes below 524288" ]]
