# MPI_Finalize waits and completes freed requests under MPICH's launcher too, and across two launchers' jobs.
# test: ranks=alone networks=none timeout=300
set -euo pipefail
hydra=$("$ROOT/scripts/fetch" mpich)/bin/mpiexec
export CAMPION_TCP_INTERFACES=lo
for name in finalize_waits finalize_leaves freed_requests connected_jobs; do
    mpicc "$ROOT/tests/c/ending/$name.c" -o $name
done
run() { echo "$*" && rm -f ./*.[0-9]* && timeout -k 5 60 "$@" </dev/null; }

for hosts in localhost 127.0.0.1:2,127.0.0.2:2,127.0.0.3:7; do
    launch=(run "$hydra" -launcher fork -hosts $hosts)
    "${launch[@]}" -n 11 ./finalize_waits
    "${launch[@]}" -n 3 ./finalize_waits session
    "${launch[@]}" -n 3 ./finalize_leaves session
    "${launch[@]}" -n 3 -genv CAMPION_FINALIZE leave ./finalize_leaves world
    "${launch[@]}" -n 5 ./freed_requests world
    "${launch[@]}" -n 5 ./freed_requests session
    "${launch[@]}" -n 3 ./connected_jobs connected late
    "${launch[@]}" -n 3 ./connected_jobs disconnected stays
    "${launch[@]}" -n 3 ./connected_jobs one-sided leaves
done

cat >meet.c <<'END'
#include "ending/marks.h"
int main(int argc, char **argv) {
    char port[MPI_MAX_PORT_NAME];
    int rank, accepts = argc > 1;
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0 && accepts) MPI_Open_port(MPI_INFO_NULL, port), MPI_Publish_name("job", MPI_INFO_NULL, port), mark("port", 0);
    if (rank == 0 && !accepts) await_mark("port", 0), MPI_Lookup_name("job", MPI_INFO_NULL, port);
    (accepts ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
    if (rank == 0 && accepts) MPI_Unpublish_name("job", MPI_INFO_NULL, port);
    if (rank == 2 && getenv("HOLD")) await_mark("warned", 0);
    if (rank == 2) dawdle(), mark("part", 2);
    MPI_Finalize();
    CHECK(is_marked("part", 2));
}
END
mpicc -I"$ROOT/tests/c" meet.c -o meet
export CAMPION_NAME_FOLDER=$PWD/names
for launcher in mpiexec "$hydra"; do
    rm -f ./*.[0-9]*
    timeout -k 5 60 mpiexec -n 2 ./meet accept </dev/null &
    timeout -k 5 60 "$launcher" -n 3 ./meet </dev/null
    wait $!
done

# A job that waits long for another says so.
rm -f ./*.[0-9]*
CAMPION_LONG_WAIT_SECONDS=1 timeout -k 5 60 mpiexec -n 2 ./meet accept </dev/null 2>said &
waiter=$!
HOLD=1 timeout -k 5 60 mpiexec -n 3 ./meet </dev/null &
until grep -q 'still connected' said; do kill -0 $waiter && sleep 0.05 || exit 1; done
touch warned.0
wait $waiter
wait $!
