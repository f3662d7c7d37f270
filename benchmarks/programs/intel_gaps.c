/* What conda-forge's LAMMPS and PETSc import from MPICH, and Intel MPI lacks. It is loaded beside Intel's library. */
#include <stdlib.h>

#define SAME_HANDLE(name) int name(int handle) { return handle; }
SAME_HANDLE(MPI_Comm_c2f)
SAME_HANDLE(MPI_Comm_f2c)
SAME_HANDLE(MPI_Info_c2f)
SAME_HANDLE(MPI_Info_f2c)
SAME_HANDLE(MPI_Type_f2c)

/* These are for GPU streams, which the programs do not use. */
void MPIX_Irecv_enqueue(void) { abort(); }
void MPIX_Isend_enqueue(void) { abort(); }
void MPIX_Waitall_enqueue(void) { abort(); }
