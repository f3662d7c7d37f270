/* What the generated Fortran entry points share. Handles and statuses are the same in Fortran and
 * in C, so most arguments pass straight through. */
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

/* The variables whose addresses stand for MPI_BOTTOM and its kin. Their names are those of MPICH's
 * ABI: common blocks for mpif.h and the mpi module, and module variables for mpi_f08. */
extern struct mpipriv1 { int bottom, in_place; MPI_Status status; } mpipriv1_;
extern struct mpipriv2 { MPI_Status statuses; int errcodes; } mpipriv2_;
extern struct mpiprivc { char argvs, argv; } mpiprivc_;
extern int mpifcmb5_, mpifcmb9_, mpifcmba_;
extern int MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE;
extern MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
#define F08(name) __mpi_f08_link_constants_MOD_mpi_##name
extern int F08(buffer_automatic), F08(errcodes_ignore), F08(unweighted), F08(weights_empty);
extern char F08(argv_null), F08(argvs_null);

/* In the C library: the language of the next call on attributes. */
enum language { C, FORTRAN, FORTRAN_77 };
void campion_attributes_in(enum language language);

#pragma GCC visibility push(hidden)

/* This library's own common blocks, which need not be those that the names above are bound to. */
extern struct commons {
    struct mpipriv1 *mpipriv1_;
    struct mpipriv2 *mpipriv2_;
    struct mpiprivc *mpiprivc_;
    int *mpifcmb5_, *mpifcmb9_, *mpifcmba_;
} own;
#define IS_BLOCK(address, block) (address == &block || address == own.block)
#define IS_IN(address, block, member) (address == &block.member || address == &own.block->member)

static inline void *as_buffer(void *address) {
    if (IS_IN(address, mpipriv1_, bottom) || address == &MPIR_F08_MPI_BOTTOM) return MPI_BOTTOM;
    if (IS_IN(address, mpipriv1_, in_place) || address == &MPIR_F08_MPI_IN_PLACE) return MPI_IN_PLACE;
    if (IS_BLOCK(address, mpifcmba_) || address == &F08(buffer_automatic)) return MPI_BUFFER_AUTOMATIC;
    return address;
}

static inline MPI_Status *as_status(void *address) {
    bool one = IS_IN(address, mpipriv1_, status) || address == &MPIR_F08_MPI_STATUS_IGNORE_OBJ;
    bool many = IS_IN(address, mpipriv2_, statuses) || address == &MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
    return one || many ? MPI_STATUS_IGNORE : address;
}

int *as_weights(void *address);
int *as_errcodes(void *address);
MPI_Aint *widened(const int *values, int count);
void *allocate(size_t count, size_t size);

/* Room for any string that the C library returns. It starts with a mark that means "not written". */
#define TEXT_ROOM MPI_MAX_LIBRARY_VERSION_STRING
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
bool is_root(MPI_Comm comm, int root);

void start_grequest(__typeof__(MPI_Grequest_start) *start, void *query_fn, void *free_fn, void *cancel_fn, void *state,
                    int *handle, int *ierror);
void register_datarep(__typeof__(MPI_Register_datarep_c) *define, char *name, void *read, void *write, void *extent,
                      MPI_Aint *state, int *ierror, size_t length);
int get_attribute(int (*get)(int, int, void *, int *), int object, int keyval, MPI_Aint *value, int *flag);

#pragma GCC visibility pop
