#!/usr/bin/env bash
# What encryption costs between two hosts: medians of five runs. Run it with `make cluster-cost PROFILE=release`.
set -euo pipefail
export PATH=$PREFIX/bin:$PATH
mpicc -O2 "$(dirname "$0")/cost.c" -o cost

# The hosts have this machine's cores in common, so each rank is given its own.
for _ in {1..5}; do for trust in network loopback; do
    CAMPION_TRUST=$trust mpiexec --bind-to none -hosts host1,host2 sh -c 'exec taskset -c $PMI_RANK ./cost' >>$trust
done; done
printf '\ttrusted\tencrypted\n'
head -n 5 network | cut -f 1 | while read -r name; do
    printf %s "$name"
    for trust in network loopback; do printf '\t%s' "$(grep -F "$name" $trust | cut -f 2 | sort -g | sed -n 3p)"; done
    echo
done
