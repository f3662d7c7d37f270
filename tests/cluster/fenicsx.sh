#!/usr/bin/env bash
# A FEniCSx script with a collective on one rank ends at that line. Run it with `make fenicsx`.
set -euo pipefail
source "$(dirname "$0")/expect.sh"
script=$(dirname "$0")/../applications/fenicsx_rank_zero.py
line=$(grep -n 'la.norm' "$script" | cut -d: -f1)
# conda's packages name their own MPI in an RPATH, which only Campion's mpiexec overrides by itself.
preload=LD_PRELOAD=$PREFIX/lib/libmpi.so.12:$PREFIX/lib/libmpifort.so.12

show() {
    expect failure "rank 0: MPI_Allreduce at fenicsx_rank_zero.py:$line waits" "$@" "$FENICSX/bin/python" "$script"
    local end=$EPOCHREALTIME
    grep -v 'PETSC ERROR' <<<"$output"
    awk -v end="$end" '/^mistake at/ { printf "The job ended %.2f s after the mistake.\n\n", end - $3 }' <<<"$output"
}

show mpiexec -n 2
show srun --mpi=pmi2 -N 2 -n 2 env "$preload"
show srun --mpi=pmix -N 2 -n 2 env "$preload"
