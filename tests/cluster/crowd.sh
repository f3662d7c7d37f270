#!/usr/bin/env bash
# $RANKS ranks on 16 hosts all call one rank at once. Run it with `make cluster-crowd`.
set -euo pipefail
export PATH=$PREFIX/bin:$PATH CAMPION_SPIN_MICROSECONDS=0
mpicc "$(dirname "$0")/crowd.c" -o crowd
ranks=${RANKS:-1000}

crowd() {
    timeout -k 5 180 mpiexec -hosts "$(seq -s , -f host%g 16)" -n "$ranks" ./crowd "$@" </dev/null | tee said
    grep -q "answered $((ranks - 1)) ranks" said
}
crowd
# With the backlog that Linux had before 5.4, most calls go unanswered for longer than CAMPION_CONNECT_TIMEOUT.
ip netns exec host1 sh -c 'echo 128 >/proc/sys/net/core/somaxconn'
crowd 12
