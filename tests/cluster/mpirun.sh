#!/usr/bin/env bash
# Jobs that MPICH's and Open MPI's launchers start with no agents of Campion's. Run it with `make cluster-mpirun`.
set -euo pipefail
source "$(dirname "$0")/expect.sh"
source "$(dirname "$0")/watched.sh"
for network in "${networks[@]}"; do
    for launcher in "$MPICH/bin/mpiexec -hosts" "$OPEN_MPI/bin/mpirun --allow-run-as-root -H"; do
        expect_watched $launcher host1:2,host2,host3 -n 4 $network
        expect_status "ssh -n host3 $PREFIX/bin/campion status" $launcher host1:2,host2,host3 -n 4 $network
    done
done
