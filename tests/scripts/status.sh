# `campion status` shows who waits for whom in a live job, here a deadlocked one that is left to run.
# test: expect="rank 0: MPI_Recv at deadlock_subset.c" expect="ranks 2-3: not waiting in MPI" expect="cycle: 0 -> 1 -> 0" reject="deadlock:"
mpicc -g "$ROOT/tests/c/mishaps/deadlock_subset.c" -o program
CAMPION_DEADLOCK=off mpiexec -n 4 ./program &
job=$!
trap 'kill $job' EXIT
until campion status $job >answer && [[ $(grep -c "at deadlock_subset.c" answer) == 2 ]]; do sleep 0.1; done
cat answer
pid=$(sed -n "s/^  on $(uname -n): .*rank 2 is pid \([0-9]*\).*/\1/p" answer)
grep -qzx PMI_RANK=2 "/proc/$pid/environ"
