# In check mode a seed decides which sender each wildcard takes, whichever came first.
# test: ranks=alone
set -euo pipefail
cat >race.c <<'END'
#include "check.h"
#define WORLD MPI_COMM_WORLD
int main(int count, char **words) {
    int rank, from[3], late;
    MPI_Request requests[4];
    MPI_Status status;
    MPI_Init(0, 0);
    MPI_Comm_rank(WORLD, &rank);
    for (int i = 0; i < 3 && rank == 0 && !strcmp(words[1], "early"); i++)
        MPI_Irecv(&from[i], 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &requests[i]);
    /* A receive that waits for the seed can be cancelled, and keeps back no other. */
    MPI_Irecv(&late, 1, MPI_INT, MPI_ANY_SOURCE, 7, WORLD, &requests[3]);
    if (rank > 1) MPI_Recv(NULL, 0, MPI_INT, rank - 1, 1, WORLD, MPI_STATUS_IGNORE);
    if (rank > 0) MPI_Isend(&rank, 1, MPI_INT, 0, 0, WORLD, &requests[0]);
    if (rank > 0 && rank < 3) MPI_Send(NULL, 0, MPI_INT, rank + 1, 1, WORLD);
    MPI_Cancel(&requests[3]);
    MPI_Wait(&requests[3], MPI_STATUS_IGNORE);
    if (strcmp(words[1], "early")) MPI_Barrier(WORLD);
    for (int i = 0; i < 3 && rank == 0; i++) {
        if (!strcmp(words[1], "probed")) MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, &status);
        if (!strcmp(words[1], "early")) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        else MPI_Recv(&from[i], 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        if (!strcmp(words[1], "probed")) CHECK_EQ(from[i], status.MPI_SOURCE);
    }
    if (rank == 0) printf("%d\n%d\n%d\n", from[0], from[1], from[2]);
    else MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
END
mpicc -I "$ROOT/tests/c" race.c -o race
order() { CAMPION_CHECK_SEED=$1 mpiexec --check -n 4 ./race "$2" 2>said | xargs; }
for seed in 1 2 3 4; do
    order $seed waiting >order.$seed
    [[ $(order $seed probed) == "$(<order.$seed)" ]]
done
(($(sort -u order.* | wc -l) > 1))
grep 'has races among ranks 1, 2, 3 \[wildcard-race\]' said
# Receives that come before their messages wait for senders only for a while, so their order is not asserted.
[[ $(order 2 early | xargs -n 1 | sort | xargs) == '1 2 3' ]]
