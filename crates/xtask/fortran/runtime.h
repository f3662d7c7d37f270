/* What the generated Fortran entry points share. Statuses are the same in Fortran and in C, as are
 * most of MPICH's handles, so most arguments pass straight through. */
#include <campion_pool.h>
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

/* The variables whose addresses stand for MPI_BOTTOM and its kin. */
#ifdef MPIX_ABI_OPENMPI
#include "blocks_openmpi.h"
#else
#include "blocks_mpich.h"
#endif
#define DECLARE(type, name) extern type name;
BLOCKS(DECLARE)

/* In the C library: the language of the next call on attributes, or that takes a callback. */
enum language { C, FORTRAN, FORTRAN_77 };
void campion_attributes_in(enum language language);

#pragma GCC visibility push(hidden)

/* This library's own common blocks, which need not be those that the names above are bound to. */
#define POINTER(type, name) type *name;
extern struct commons { BLOCKS(POINTER) } own;
#define IS_BLOCK(address, block) ((void *)address == &block || (void *)address == own.block)
#define IS_IN(address, block, member) (address == &block.member || address == &own.block->member)

static inline void *as_buffer(void *address) {
    if (IS_BOTTOM(address)) return MPI_BOTTOM;
    if (IS_IN_PLACE(address)) return MPI_IN_PLACE;
    return IS_BUFFER_AUTOMATIC(address) ? MPI_BUFFER_AUTOMATIC : address;
}

static inline MPI_Status *as_status(void *address) {
    return IS_STATUS_IGNORE(address) || IS_STATUSES_IGNORE(address) ? MPI_STATUS_IGNORE : address;
}

/* An array of handles that are pointers in C. */
struct handles { void **all, *few[32]; int count; };
void *handles_in(struct handles *handles, const int *integers, int count, void *f2c);
void handles_out(struct handles *handles, int *integers, void *c2f);
int peers(int comm);
int neighbours(int comm, bool are_sources);

int *as_weights(void *address);
int *as_errcodes(void *address);
MPI_Aint *widened(const int *values, int count);
void *allocate(size_t count, size_t size);

/* Room for any string that the C library returns. It starts with a mark that means "not written". */
#define TEXT_ROOM 8192
#define UNWRITTEN '\xff'
static inline int with_terminator(int length) {
    return length <= 0 ? length : length < TEXT_ROOM ? length + 1 : TEXT_ROOM;
}
char *text_in(const char *text, size_t length, bool trims_front);
void text_out(char *text, size_t length, const char *value);
char **texts_in(const char *first, size_t length, int count);
char **line_in(const char *first, size_t length, size_t stride);
char ***lines_in(const char *first, size_t length, int count);
void free_texts(char **texts);
void free_lines(char ***lines);
bool is_root(int comm, int root);

void start_grequest(__typeof__(MPI_Grequest_start) *start, void *query_fn, void *free_fn, void *cancel_fn, void *state,
                    int *handle, int *ierror);
void register_datarep(__typeof__(MPI_Register_datarep_c) *define, char *name, void *read, void *write, void *extent,
                      MPI_Aint *state, int *ierror, size_t length);
/* A Fortran function that places arrays and its state, as the state of `place_array`. */
struct placer {
    void *(*function)(MPI_Count *id, MPI_Count *count, void *state);
    void *state;
};
MPIX_Place_function place_array;
int get_attribute(void *function, MPI_Aint object, int keyval, MPI_Aint *value, int *flag);

#pragma GCC visibility pop
