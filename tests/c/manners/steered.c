/* A program that names no MPI library, and then loads one by a path that leads nowhere, gets Campion. */
// test: cflags=-Wl,--as-needed
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    /* The loader's module needs glibc 2.35. */
#if __GLIBC_PREREQ(2, 35)
    const char *name = "/nowhere/libmpich.so.12";
#else
    const char *name = "libmpich.so.12";
#endif
    void *library = dlopen(name, RTLD_NOW);
    if (!library) return fprintf(stderr, "%s\n", dlerror()), EXIT_FAILURE;
    int (*init)(int *, char ***) = dlsym(library, "MPI_Init"), (*finalize)(void) = dlsym(library, "MPI_Finalize");
    return init(NULL, NULL) || finalize();
}
