# Ranks share memory when each has its own user, process, mount and IPC namespaces.
# test: ranks=alone networks=none timeout=120
set -euo pipefail
source "$ROOT/tests/cluster/expect.sh"
mpicc "$ROOT/tests/cluster/sharing.c" -o sharing
container=(unshare --user --map-root-user --pid --fork --mount-proc --ipc)

expect 0 "" mpiexec -n 3 "${container[@]}" ./sharing
expect 0 "" mpiexec -n 1 ./sharing : -n 2 "${container[@]}" ./sharing
# Each is process 1 with the same addresses, so a rank that looks for another finds itself.
expect 0 "" mpiexec -n 2 "${container[@]}" setarch -R ./sharing
expect 0 "" "$("$ROOT/scripts/fetch" mpich)/bin/mpiexec" -n 3 "${container[@]}" ./sharing
