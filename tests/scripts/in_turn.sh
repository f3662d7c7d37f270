# A script runs several MPI programs in turn under one mpiexec, each as a job of its own.
# test: ranks=alone timeout=120
set -euo pipefail
fails() { # fails WORDS COMMAND...
    if "${@:2}" >said 2>&1; then exit 1; fi
    grep "$1" said
}
cat >step.c <<'END'
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int main(int count, char **words) {
    int rank, value = atoi(words[1]), sum;
    const char *then = count > 2 ? words[2] : "";
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("%d\n", sum), fflush(stdout);
    if (!strcmp(then, "crash") && rank == 1) raise(SIGKILL);
    if (!strcmp(then, "stay")) fclose(fopen("staying", "w")), pause();
    if (!strcmp(then, "deadlock")) MPI_Recv(0, 0, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
    if (!strcmp(then, "exec")) execl(words[0], words[0], "10", NULL);
    return 0;
}
END
mpicc step.c -o step

steps='./step 1; ./step 2 && exec ./step 3 exec'
[[ $(mpiexec -n 3 sh -c "$steps" | xargs) == '3 6 9 30' ]]
[[ $(CAMPION_TRANSPORT=tcp mpiexec -n 3 sh -c "$steps" | xargs) == '3 6 9 30' ]]
[[ $(mpiexec -launcher fork -iface lo -host a:2,b:1 sh -c "$steps" | xargs) == '3 6 9 30' ]]
[[ $(mpiexec -n 4 sh -c 'for i in $(seq 30); do ./step $i; done' | xargs) == $(seq 4 4 120 | xargs) ]]
[[ $(mpiexec -n 2 sh -c './step 1; CAMPION_CHECK=1 ./step 2' | xargs) == '2 4' ]]

fails 'rank 1 .*signal 9' mpiexec -n 2 sh -c './step 1; exec ./step 2 crash'
fails 'rank 1 .*without calling MPI_Finalize' mpiexec -n 2 sh -c './step 1 crash; ./step 2; sleep 60'
fails 'deadlock' mpiexec -n 2 sh -c './step 1; ./step 2 deadlock'
fails 'rank 1.*\(finalized\|exited\|left\)' mpiexec sh -c './step 1; ./step 2' : ./step 1
fails 'two MPI programs at once' mpiexec -n 2 sh -c './step 1 stay & until [ -e staying ]; do sleep 0.05; done; ./step 2'

# The time to save after a signal is for the next program too.
mpiexec -n 2 sh -c 'trap "./step 2; exit" TERM; ./step 1; touch ready$PMI_RANK; while :; do sleep 0.05; done' >saved &
until [[ -e ready0 && -e ready1 ]]; do sleep 0.05; done
kill -TERM $!
wait $! || true
[[ $(xargs <saved) == '2 4' ]]

# A wait for a rank that is slow to end the last program is named.
mpicc -x c - -o alone <<<'#include <mpi.h>
int main(void) { MPI_Session it; MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &it); return MPI_Session_finalize(&it); }'
CAMPION_DEADLOCK_QUIET_SECONDS=0 mpiexec sh -c './alone; ./alone' : sh -c 'until grep -q "next program" waited; do sleep 0.05; done' 2>waited

for ranks in 1 2; do
    mpiexec -n $ranks --trace run.json sh -c './step 1; ./step 2'
    grep -q 'rank 0 in program 2' run.json
    [[ $(grep -o '"name": *"MPI_Allreduce"' run.json | wc -l) == $((2 * ranks)) ]]
done
