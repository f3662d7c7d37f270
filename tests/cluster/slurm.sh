#!/usr/bin/env bash
# Jobs on four hosts under a real Slurm. Run it with `make cluster-slurm`.
set -euo pipefail
source "$(dirname "$0")/expect.sh"
source "$(dirname "$0")/privacy.sh"

for plugin in pmi2 pmix; do
    expect_of_any_launcher "host1 host1 host2" srun --mpi=$plugin -N 2 -n 3
    expect 0 "host1 host2 host3 host4 host1" srun --mpi=$plugin -N 4 -n 8 -m cyclic ./job
done
expect failure "ended without calling MPI_Finalize" srun --mpi=pmi2 -N 1 -n 2 ./job crash
expect failure "add --mpi=pmi2" srun --mpi=none -n 2 ./job

# Under srun itself the ranks' output is Slurm's to carry, so it goes to a file.
expect_on_wire hidden sh -c "srun --mpi=pmi2 -w host1,host2 -n 2 sh -c './marker >>marked' && cat marked"
expect_on_wire hidden salloc -w host1,host2 mpiexec ./marker

expect_of_any_launcher "host1 host1 host2" salloc -N 2 -n 3 mpiexec
expect 0 "host1 host2 host3 host4" sh -c "sbatch -W -N 4 -o out --wrap 'mpiexec ./job' && cat out"

# gpus WANTED ALLOCATION [FLAG...]: the GPUs that each rank sees.
gpus() {
    expect 0 "$1 end" salloc -Q $2 sh -c "mpiexec -l ${*:3} printenv CUDA_VISIBLE_DEVICES | sort | cut -c5- | xargs -I{} printf '{} '; echo end"
}
gpus "0,1,2,3 0,1,2,3" "-N2 --gpus=8"
gpus "0,1,2,3 0" "-N2 --gpus=5"
gpus "0,1,2,3" "-N2 --gpus=8" -host host2
gpus "0,1 2,3 0,1" "-N2 -n3 --gpus-per-task=2"
gpus "0 0 0 0" "-N2 --gpus=2 --ntasks-per-gpu=2"
gpus "0 1" "-N1 -n2 --ntasks-per-gpu=1"
gpus "2 0 2 0" "-N2 -n4 --gres=gpu:3 --gpu-bind=map_gpu:2,0"
gpus "7 7" "-N2 --gpus-per-task=1 -n2" -x CUDA_VISIBLE_DEVICES=7

# In a batch script mpiexec runs on the first host, whose ranks are in the same step as all others.
batch() { expect 0 "$1" sh -c 'sbatch -o out "$@" && until grep -sq ^end out; do sleep 0.1; done; cat out; rm out' sh $2 --wrap "$3; echo end"; }
batch "0,0,4 0,1,4 0,0,4 0,1,4" "-N2 -n4 --gpus-per-task=1" "mpiexec -l sh -c 'echo \$SLURM_STEP_ID,\$CUDA_VISIBLE_DEVICES,\$SLURM_NTASKS' | sort | cut -c5- | xargs"
batch "0,1 2,3" "-N1 -n2 --gpus-per-task=2" "mpiexec printenv CUDA_VISIBLE_DEVICES | sort | xargs"
batch $'host1 host2 host3\n1' "-N3" 'mpiexec -n 1 ./job spawn && srun -N1 -n1 printenv SLURM_STEP_ID'

batch 'Links: 12 of 12 work' -N4 'campion doctor'
seq -f 'echo %g' 40 >list
expect 0 820 salloc -Q -N2 -n4 sh -c 'campion run --results from-login list && cat from-login/*.out | awk "{ s += \$1 } END { print s }"'
batch 40 "-N2 -n4 --gpus-per-task=1" 'campion run --results from-batch list && cat from-batch/*.out | wc -l'

when_computing scancel --name save
expect 0 "host1 host2" sh -c "sbatch -w host1,host2 -J save -o saved --wrap 'mpiexec ./job save'
    until grep -s '^host1' saved; do sleep 0.1; done"
when_computing cut-off host2
expect 1 "lost host host2" env CAMPION_HOST_TIMEOUT=4 salloc -w host1,host2 mpiexec ./job compute
reconnect
when_computing kill-host host4
expect 0 "host1 host3" env CAMPION_HOST_TIMEOUT=4 salloc --no-kill -w host1,host3,host4 mpiexec --survive ./job compute
