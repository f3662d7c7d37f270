# Compilers warn of arguments that do not fit, and of none of MPI's special ones. Clang is tried if it is installed.
# test: abi=all
case $ABI in standard) define=-DMPI_ABI ;; openmpi) define=-DMPIX_ABI_OPENMPI ;; *) define= ;; esac
cat >calls.c <<'END'
#include <mpi.h>
#include <stddef.h>
void calls(MPI_Datatype derived, MPI_Comm comm, MPI_Win *win, int count) {
    double reals[4] = {0};
    MPI_Request requests[2];
    MPI_Allreduce(MPI_IN_PLACE, reals, 4, MPI_DOUBLE, MPI_SUM, comm);
    MPI_Send(MPI_BOTTOM, 1, derived, 0, 0, comm);
    MPI_Send(reals, 1, derived, 0, 0, comm);
    MPI_Send(reals, 32, MPI_BYTE, 0, 0, comm);
    MPI_Send(NULL, 0, MPI_INT, 0, 0, comm);
    MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    MPI_Win_create(MPI_BOTTOM, 0, 1, MPI_INFO_NULL, comm, win);
#ifdef WRONG
    MPI_Send(reals, 4, MPI_INT, 0, 0, comm);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    MPI_Win_create(reals, 40, 1, MPI_INFO_NULL, comm, win);
#endif
}
END
for compiler in gcc $(compgen -c | grep -m1 -xE 'clang(-[0-9]+)?'); do
    compile() { $compiler $define -I"$PREFIX/include" -O2 -Wall -Wextra -pedantic "$@" -c calls.c; }
    compile -Werror
    compile -Werror -x c++ -fsyntax-only
    compile -DWRONG 2>warnings
    if [[ $compiler == gcc ]]; then
        grep -q 'MPI_Waitall.*in a region of size' warnings
        grep -q 'MPI_Win_create.*40 bytes in a region of size 32' warnings
    else
        grep -q "argument type 'double \*' doesn't match" warnings
    fi
done
