# A file of suppressions hides a library's findings, and not the program's.
# test: ranks=alone
set -euo pipefail
cat >legacy.c <<'END'
#include <mpi.h>
void share_flag(int rank) {
    int flag = 0; float real;
    MPI_Bcast(rank ? (void *)&real : &flag, 1, rank ? MPI_FLOAT : MPI_INT, 0, MPI_COMM_WORLD);
}
void call_back(void (*function)(int), int rank) {
    function(rank);
}
END
cat >main.c <<'END'
#include <mpi.h>
void share_flag(int rank), call_back(void (*function)(int), int rank);
static void own(int rank) {
    unsigned other;
    MPI_Bcast(rank ? (void *)&other : &rank, 1, rank ? MPI_UNSIGNED : MPI_INT, 0, MPI_COMM_WORLD);
}
int main(int count, char **words) {
    int rank;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    share_flag(rank);
    if (count > 1) call_back(own, rank);
    return MPI_Finalize();
}
END
mpicc -g -shared -fPIC legacy.c -o liblegacy.so
mpicc -g main.c -L. -llegacy -Wl,-rpath,"$PWD" -o main
run() { # run RULES ARGUMENT...
    printf "$1" >rules
    CAMPION_CHECK_SUPPRESSIONS=rules mpiexec --check -n 2 ./main "${@:2}" >said 2>&1
}
fails() { if run "$@"; then exit 1; fi; }

for rules in 'collective-type library liblegacy' '* function share_*' 'collective-* file legacy.c' \
    '\xef\xbb\xbf# Known\r\n\r\n\tCollective-Type\tFILE\tlegacy.c  # since 2.1\r\n'; do
    run "$rules"
    [[ ! -s said ]]
done
fails 'message-type library liblegacy\ncollective-type file acy.c'
grep 'legacy.c:4.*MPI_FLOAT.*\[collective-type\]' said
fails 'collective-type library liblegacy' own
grep MPI_UNSIGNED said
if grep MPI_FLOAT said; then exit 1; fi

fails '\ncollective-typo file legacy.c'
grep 'rules, line 2: no finding has the kind "collective-typo"' said
fails 'collective-type legacy.c'
grep 'rules, line 1: .* then library, function or file' said
if CAMPION_CHECK_SUPPRESSIONS=absent mpiexec --check ./main 2>said; then exit 1; fi
grep 'cannot read absent' said
