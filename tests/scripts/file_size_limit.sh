# A job that writes no file runs under any `ulimit -f`.
# test: ranks=alone networks=none
set -euo pipefail
mpicc -I"$ROOT/tests/c" "$ROOT/tests/c/manners/file_size_limit.c" -o program
for limit in 0 1000; do
    (ulimit -f $limit && mpiexec -n 3 ./program 2>&1) | cat
done
(ulimit -f 1000 && mpiexec -n 2 --profile ./program 2>&1) | grep MPI_Bcast

# The memory is marked to go with its last user.
(ulimit -f 0 && mpiexec -n 2 sh -c 'cat /proc/sysvipc/shm >&2; echo $PPID' 2>&1) | cat >segments
awk -v agent="$(grep -m1 -x '[0-9]*' segments)" '$5 == agent { print $3 }' segments | sort -u >modes
[[ $(<modes) == 1600 ]]
