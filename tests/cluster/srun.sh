#!/usr/bin/env bash
# Jobs that a real srun starts with no agents of Campion's. Run it with `make cluster-srun`.
set -euo pipefail
source "$(dirname "$0")/expect.sh"
source "$(dirname "$0")/watched.sh"

# Asks on a host without taking its processors.
on_host3='nsenter -t $(pgrep -P $(</run/cluster/host3.pid)) -a campion status'
for network in "${networks[@]}"; do
    for plugin in pmi2 pmix; do
        expect_watched srun --mpi=$plugin -N 3 -n 4 $network
        expect_status "$on_host3" srun --mpi=$plugin -N 3 -n 4 $network
    done
    # With pmi2, Slurm itself does nothing about a death.
    srun=(srun --mpi=pmi2 -N 3 -n 4 $network)
    expect failure "rank 0 on host1 (pid" "${srun[@]}" ./watched die 0
    expect failure "has lost rank 3" "${srun[@]}" ./watched die 3
    expect failure "deadlock: ranks 1, 3 can only" "${srun[@]}" CAMPION_SURVIVE=1 ./watched survive 0 2
done

# The root's host is cut off. Slurm cannot end its ranks until it is back.
(until grep -qs deadlock said; do sleep 0.1; done && reconnect) &
when_computing cut-off host1
expect failure "" srun --mpi=pmi2 -N 3 -n 4 --no-kill sh -c \
    'CAMPION_SURVIVE=1 CAMPION_HOST_TIMEOUT=4 exec ./watched outlast 2>>said'
expect 0 "deadlock: ranks 2-3 can only" cat said
