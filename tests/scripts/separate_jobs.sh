# Two jobs on one host meet through a port, and a job of one spawns, with no network port open.
# test: ranks=alone networks=none
set -euo pipefail
source "$ROOT/tests/cluster/expect.sh"
host=$(uname -n)
export CAMPION_NAME_FOLDER=$PWD/names

./job accept >output &
server=$!
until [[ -n $(ls names 2>/dev/null) ]]; do sleep 0.02; done
for socket in $(readlink /proc/$server/fd/* | sed -n 's/socket:.\(.*\)./\1/p'); do
    grep -qw "$socket" /proc/net/unix
done
expect 0 "" mpiexec -n 2 ./job connect
wait $server
[[ $(<output) == "$host $host $host" ]]
expect 0 "$host $host $host" ./job spawn
