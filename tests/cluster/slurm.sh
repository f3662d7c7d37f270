#!/usr/bin/env bash
# Jobs on four hosts under a real Slurm. Run it with `make cluster-slurm`.
set -euo pipefail
source "$(dirname "$0")/expect.sh"

for plugin in pmi2 pmix; do
    expect_of_any_launcher "host1 host1 host2" srun --mpi=$plugin -N 2 -n 3
    expect 0 "host1 host2 host3 host4 host1" srun --mpi=$plugin -N 4 -n 8 -m cyclic ./job
done
expect failure "ended without calling MPI_Finalize" srun --mpi=pmi2 -N 1 -n 2 ./job crash
expect failure "add --mpi=pmi2" srun --mpi=none -n 2 ./job

expect_of_any_launcher "host1 host1 host2" salloc -N 2 -n 3 mpiexec
expect 0 "host1 host2 host3 host4" sh -c "sbatch -W -N 4 -o out --wrap 'mpiexec ./job' && cat out"
when_computing scancel --name save
expect 0 "host1 host2" sh -c "sbatch -w host1,host2 -J save -o saved --wrap 'mpiexec ./job save'
    until grep -s '^host1' saved; do sleep 0.1; done"
when_computing cut-off host2
expect 1 "lost host host2" env CAMPION_HOST_TIMEOUT=4 salloc -w host1,host2 mpiexec ./job compute
