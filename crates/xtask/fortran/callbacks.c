/* Callbacks that differ between Fortran and C: the predefined ones, and those that need a go-between. */
#include "runtime.h"

void mpi_comm_null_copy_fn_(int *object, int *key, void *state, void *in, void *out, int *flag, int *ierror) {
    *flag = 0, *ierror = MPI_SUCCESS;
}

void mpi_comm_dup_fn_(int *object, int *key, void *state, MPI_Aint *in, MPI_Aint *out, int *flag, int *ierror) {
    *out = *in, *flag = 1, *ierror = MPI_SUCCESS;
}

void mpi_dup_fn_(int *object, int *key, void *state, int *in, int *out, int *flag, int *ierror) {
    *out = *in, *flag = 1, *ierror = MPI_SUCCESS;
}

void mpi_comm_null_delete_fn_(int *object, int *key, void *value, void *state, int *ierror) {
    *ierror = MPI_SUCCESS;
}

/* Only its address is used. */
void mpi_conversion_fn_null_(void) {}

/* A call that the compiler cannot see into, so that it keeps no part of the buffer in registers. */
void mpi_f_sync_reg_(void *buffer) {}

struct request {
    void (*query)(void *, MPI_Status *, int *);
    void (*release)(void *, int *);
    void (*cancel)(void *, int *, int *);
    /* The caller's own variable, since programs update it from their callbacks. */
    void *state;
};

static int query(void *self, MPI_Status *status) {
    struct request *request = self;
    int code = MPI_SUCCESS;
    request->query(request->state, status, &code);
    return code;
}

static int release(void *self) {
    struct request *request = self;
    int code = MPI_SUCCESS;
    request->release(request->state, &code);
    free(request);
    return code;
}

static int cancel(void *self, int is_complete) {
    struct request *request = self;
    int code = MPI_SUCCESS;
    request->cancel(request->state, &is_complete, &code);
    return code;
}

void start_grequest(__typeof__(MPI_Grequest_start) *start, void *query_fn, void *free_fn, void *cancel_fn, void *state,
                    int *handle, int *ierror) {
    struct request *request = allocate(1, sizeof *request);
    *request = (struct request){query_fn, free_fn, cancel_fn, state};
    MPI_Request started = MPI_REQUEST_NULL;
    int code = start(query, release, cancel, request, &started);
    *handle = PMPI_Request_c2f(started);
    if (code != MPI_SUCCESS) free(request);
    if (ierror) *ierror = code;
}

void *place_array(MPI_Count id, MPI_Count count, void *self) {
    struct placer *placer = self;
    return placer->function(&id, &count, placer->state);
}

typedef void conversion(void *, MPI_Fint *, MPI_Count *, void *, MPI_Offset *, MPI_Aint *, int *);

struct representation {
    conversion *read, *write;
    void (*extent)(MPI_Fint *, MPI_Aint *, MPI_Aint *, int *);
    MPI_Aint state;
};

/* A callback with a default INTEGER count reads the low half of this one. */
static int convert(conversion *with, void *user, MPI_Datatype type, MPI_Count count, void *file, MPI_Offset at, MPI_Aint *state) {
    int code = MPI_SUCCESS;
    with(user, &(MPI_Fint){PMPI_Type_c2f(type)}, &count, file, &at, state, &code);
    return code;
}

static int read_items(void *user, MPI_Datatype type, MPI_Count count, void *file, MPI_Offset at, void *self) {
    struct representation *it = self;
    return convert(it->read, user, type, count, file, at, &it->state);
}

static int write_items(void *user, MPI_Datatype type, MPI_Count count, void *file, MPI_Offset at, void *self) {
    struct representation *it = self;
    return convert(it->write, user, type, count, file, at, &it->state);
}

static int file_extent(MPI_Datatype type, MPI_Aint *extent, void *self) {
    struct representation *it = self;
    int code = MPI_SUCCESS;
    it->extent(&(MPI_Fint){PMPI_Type_c2f(type)}, extent, &it->state, &code);
    return code;
}

void register_datarep(__typeof__(MPI_Register_datarep_c) *define, char *name, void *read, void *write, void *extent,
                      MPI_Aint *state, int *ierror, size_t length) {
    struct representation *it = allocate(1, sizeof *it);
    *it = (struct representation){read, write, extent, *state};
    char *text = text_in(name, length, true);
    int code = define(text, read == mpi_conversion_fn_null_ ? NULL : read_items,
                      write == mpi_conversion_fn_null_ ? NULL : write_items, file_extent, it);
    free(text);
    if (code != MPI_SUCCESS) free(it);
    if (ierror) *ierror = code;
}
