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

# A program that loads the real Open MPI, and finds its variables set, must not run as jobs of one.
echo 'int MPI_Init(void *, void *), MPI_Finalize(void); int main(void) { return MPI_Init(0, 0) || MPI_Finalize(); }' >real.c
cc real.c -L"$OPEN_MPI/lib" -l:libmpi.so.40 -Wl,--disable-new-dtags,-rpath,"$OPEN_MPI/lib" -o real
expect 0 "" ./real
expect failure "Campion" env OPAL_PREFIX="$OPEN_MPI" CAMPION_REDIRECT=0 mpiexec -n 2 ./real

# same LAUNCHER FLAG...: each rank has the same host, local rank and processors as under that launcher.
printf '#!/bin/sh\necho ${OMPI_COMM_WORLD_RANK-$PMI_RANK} $(hostname) ${OMPI_COMM_WORLD_LOCAL_RANK-$MPI_LOCALRANKID} $(taskset -p $$ | cut -d: -f2)\n' >place
chmod +x place
same() {
    local theirs
    theirs=$(timeout 60 "$@" ./place </dev/null | sort)
    [[ $theirs == 0* ]]
    expect 0 "$theirs"$'\nend' sh -c 'mpiexec "$@" ./place | sort; echo end' sh "${@:2}"
}
printf 'host1 slots=2\nhost2 slots=2\n' >hosts
printf 'host2\nhost1\nhost2\n' >lines
printf 'rank 0=host2 slot=1\nrank 1=+n0 slot=0:0-1\nrank 2=host2 slot=0\n' >ranks
for flags in '--bind-to core' '--map-by node --bind-to core' '--map-by node --rank-by slot --bind-to core -n 3' \
    '--map-by slot --rank-by node --bind-to core' '--map-by ppr:1:core --rank-by span --bind-to core' \
    '--map-by slot:PE=2' '-N 1 --bind-to none' '--map-by seq:file=lines --bind-to none' '--rankfile ranks' \
    '--map-by pe-list=1,0:ordered -n 4' '--cpu-set 1 -n 1' '--host host2 -n 1 --bind-to core'; do
    same "$OPEN_MPI/bin/mpirun" --allow-run-as-root --hostfile hosts $flags
done
for flags in '-bind-to core' '-bind-to core:2 -ppn 1' '-bind-to user:1,0' '-bind-to rr' '-bind-to socket -map-by socket' \
    '-bind-to core -map-by core:2 -ppn 1' '-bind-to none -rankmap 1,1,0,1' '-bind-to none -order-nodes descending'; do
    same "$MPICH/bin/mpiexec" -hosts host1:1,host2:2 -n 4 $flags
done
