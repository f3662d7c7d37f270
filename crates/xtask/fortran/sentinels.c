/* The storage of the common blocks whose addresses stand for MPI_BOTTOM and its kin.
 *
 * Each object that includes mpif.h or uses the mpi module brings its own copy of them. Plug-ins that are
 * loaded privately, as Python's are, would each keep theirs, and this library would know only the first. */
#define _GNU_SOURCE
#include "runtime.h"
#include <dlfcn.h>

/* Given initialised data in a library, the GNU linker refers to that and makes no copy. */
#define DEFINE(type, name) __attribute__((section(".data"), aligned(64))) type name;
BLOCKS(DEFINE)

struct commons own;

/* For plug-ins that do have a copy. Once this library is global, those that come later use its blocks. Its
 * own references may already be bound to the first plug-in's, so both sets are recognised. */
__attribute__((constructor)) static void publish_sentinels(void) {
    Dl_info self;
    dladdr(&own, &self);
    void *library = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL | RTLD_NODELETE);
#define FIND(type, name) own.name = dlsym(library, #name);
    BLOCKS(FIND)

    MPI_F_STATUS_IGNORE = (MPI_Fint *)&F_STATUS_IGNORE;
    MPI_F_STATUSES_IGNORE = (MPI_Fint *)&F_STATUSES_IGNORE;
    MPI_F08_STATUS_IGNORE = &F08_STATUS_IGNORE;
    MPI_F08_STATUSES_IGNORE = &F08_STATUSES_IGNORE;
}
