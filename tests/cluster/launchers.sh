#!/usr/bin/env bash
# Jobs under MPICH's mpiexec and Open MPI's mpirun, on two hosts through a real sshd. Run it with
# `make cluster-launchers`.
set -euo pipefail
source "$(dirname "$0")/expect.sh"

expect_of_any_launcher "host1 host1 host2" "$MPICH/bin/mpiexec" -hosts host1:2,host2 -n 3
expect 0 "host1 host2" "$MPICH/bin/mpiexec" -pmi-port -hosts host1,host2 ./job
expect 0 "host1 host1 host1" "$MPICH/bin/mpiexec" -hosts host1 -n 1 ./job spawn
expect_of_any_launcher "host1 host1 host2" "$OPEN_MPI/bin/mpirun" --allow-run-as-root -H host1:2,host2 -n 3
expect 0 "" "$OPEN_MPI/bin/mpirun" --allow-run-as-root -H host1:2,host2 -n 3 ./job sessions 0

source "$(dirname "$0")/watched.sh"
for network in "${networks[@]}"; do
    for launcher in "$MPICH/bin/mpiexec -hosts" "$OPEN_MPI/bin/mpirun --allow-run-as-root -H"; do
        expect_watched $launcher host1:2,host2,host3 -n 4 $network
        expect_status "ssh -n host3 $PREFIX/bin/campion status" $launcher host1:2,host2,host3 -n 4 $network
    done
done
