# Whichever setting only one rank has, the job either works or names the setting.
# test: ranks=alone timeout=200
set -euo pipefail
unset CAMPION_TRANSPORT CAMPION_OFI_STRICT
mpicc "$ROOT/examples/c/heat.c" -o heat -lm
names() { # names SETTING COMMAND...
    if "${@:2}" >said 2>&1; then exit 1; fi
    grep "$1 is .* on rank . but .* on rank" said
}
for pair in TRANSPORT=tcp CHECK=1 OFI_STRICT=1 SURVIVE=1; do
    name=CAMPION_${pair%=*} value=${pair#*=}
    names $name mpiexec -env $name $value ./heat : ./heat
    names $name mpiexec -n 2 ./heat : env $name=$value ./heat
    names $name mpiexec -launcher fork -iface lo -host a ./heat : -host b -env $name $value ./heat
done
mpiexec -env CAMPION_CHECK Yes ./heat : -env CAMPION_CHECK 1 ./heat | grep 'agrees with'
mpiexec -env CAMPION_TRANSPORT AUTO ./heat : ./heat | grep 'agrees with'
for pair in SINGLE_COPY=0 PROGRESS_THREAD=1 UNEXPECTED_BUDGET=1K SPIN_MICROSECONDS=0 DEADLOCK=off REMOTE_PEERS=1; do
    mpiexec -iface lo env CAMPION_$pair ./heat : -n 2 ./heat | grep 'agrees with'
done

# A spawned job may have another transport, even in a window with its parent, but not another mode.
cat >family.c <<'END'
#include "check.h"
int main(int count, char **words) {
    MPI_Comm other, all;
    MPI_Win window;
    int rank, *part;
    MPI_Init(0, 0);
    MPI_Comm_get_parent(&other);
    if (count > 1)
        MPI_Comm_spawn("env", (char *[]){words[1], words[0], 0}, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                       MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(other, count == 1, &all);
    MPI_Comm_rank(all, &rank);
    MPI_Win_allocate(sizeof *part, sizeof *part, MPI_INFO_NULL, all, &part, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&rank, 1, MPI_INT, !rank, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK_EQ(*part, !rank);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
END
mpicc -I"$ROOT/tests/c" family.c -o family
mpiexec -iface lo ./family CAMPION_TRANSPORT=tcp
if mpiexec ./family CAMPION_CHECK=1 2>said; then exit 1; fi
grep 'CAMPION_CHECK is on in only one' said

# A setting of the launcher's own holds when a flag gives it.
mpiexec -genv CAMPION_SURVIVE 1 sh -c 'kill -KILL $$' : true 2>&1 | grep 'the others go on'
