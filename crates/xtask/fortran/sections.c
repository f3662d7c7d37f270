/* Array sections that are not contiguous, under mpi_f08.
 *
 * Where a buffer has a count and a datatype of its own, a derived datatype describes the section
 * and nothing is copied. Otherwise the call works on a packed copy, which is unpacked when the
 * operation completes. */
#include "runtime.h"
#include <string.h>

struct copy {
    struct copy *next;
    struct array array;
    bool is_output;
    _Alignas(max_align_t) char packed[];
};

static ptrdiff_t extent(const struct array *array, int axis) {
    return array->dimension[axis].upper - array->dimension[axis].lower + 1;
}

static ptrdiff_t step(const struct array *array, int axis) {
    return array->dimension[axis].stride * (array->span ? array->span : (ptrdiff_t)array->element_size);
}

/* The elements in the first `rank` axes. The last extent of an assumed-size array is negative. */
static ptrdiff_t elements(const struct array *array, int rank) {
    ptrdiff_t count = 1;
    for (int axis = 0; axis < rank; axis++) count *= extent(array, axis) > 0 ? extent(array, axis) : 0;
    return count;
}

static bool is_contiguous(const struct array *array) {
    for (int axis = 0; axis < array->rank; axis++)
        if (extent(array, axis) > 1 && step(array, axis) != elements(array, axis) * (ptrdiff_t)array->element_size)
            return elements(array, array->rank) == 0;
    return true;
}

static char *move(const struct array *array, int rank, char *place, char *packed, bool unpacks) {
    if (rank == 0) {
        memcpy(unpacks ? place : packed, unpacks ? packed : place, array->element_size);
        return packed + array->element_size;
    }
    for (ptrdiff_t i = 0; i < extent(array, rank - 1); i++)
        packed = move(array, rank - 1, place + i * step(array, rank - 1), packed, unpacks);
    return packed;
}

void *as_copied(struct sections *sections, const struct array *array, bool is_output) {
    if (is_contiguous(array)) return as_buffer(array->base);
    struct copy *copy = allocate(1, sizeof *copy + elements(array, array->rank) * array->element_size);
    memcpy(&copy->array, array, offsetof(struct array, dimension) + array->rank * sizeof array->dimension[0]);
    copy->is_output = is_output;
    copy->next = sections->copies;
    sections->copies = copy;
    move(array, array->rank, array->base, copy->packed, false);
    return copy->packed;
}

/* A datatype for the first `count` units in the first `rank` axes, where an element is `each` units. */
static MPI_Datatype leading(const struct array *array, int rank, MPI_Count count, MPI_Datatype unit, MPI_Count each) {
    MPI_Datatype result, slab, parts[2];
    if (rank == 0) return PMPI_Type_contiguous_c(count, unit, &result), result;
    MPI_Count size = elements(array, rank - 1) * each, stride = step(array, rank - 1);
    slab = leading(array, rank - 1, size, unit, each);
    PMPI_Type_create_hvector_c(count / size, 1, stride, slab, &result);
    PMPI_Type_free(&slab);
    if (count % size == 0) return result;
    parts[0] = result;
    parts[1] = leading(array, rank - 1, count % size, unit, each);
    PMPI_Type_create_struct_c(2, (MPI_Count[]){1, 1}, (MPI_Count[]){0, count / size * stride}, parts, &result);
    PMPI_Type_free(&parts[0]);
    PMPI_Type_free(&parts[1]);
    return result;
}

static bool is_predefined(MPI_Datatype type) {
    MPI_Count unused;
    int combiner;
    return PMPI_Type_get_envelope_c(type, &unused, &unused, &unused, &unused, &combiner) == MPI_SUCCESS &&
           combiner == MPI_COMBINER_NAMED;
}

void *as_described(struct sections *sections, const struct array *array, bool is_output, MPI_Count *count,
                   MPI_Datatype *type) {
    if (is_contiguous(array) || *count <= 0 || *type == MPI_DATATYPE_NULL) return as_buffer(array->base);
    MPI_Count size = 0, lower, span;
    if (is_predefined(*type)) PMPI_Type_size_c(*type, &size), PMPI_Type_get_extent_c(*type, &lower, &span);
    if (size == 0 || size != span || array->element_size % size) return as_copied(sections, array, is_output);

    *type = leading(array, array->rank, *count, *type, array->element_size / size);
    *count = 1;
    PMPI_Type_commit(type);
    sections->types[sections->type_count++] = *type;
    return array->base;
}

static void drop_copies(struct copy *copy, bool unpacks) {
    for (struct copy *next; copy; copy = next) {
        next = copy->next;
        if (unpacks && copy->is_output) move(&copy->array, copy->array.rank, copy->array.base, copy->packed, true);
        free(copy);
    }
}

/* For calls whose use of the buffer has no single end at which a copy could be unpacked. */
int refuse_copies(struct sections *sections, const char *call) {
    if (!sections->copies) return MPI_SUCCESS;
    return campion_raise(MPI_ERR_BUFFER, call,
                         "a buffer is an array section with gaps, which this call cannot keep; "
                         "pass a contiguous array, with a datatype that describes the section");
}

/* A generalized request that stands for an operation on copies. */
struct pending {
    MPI_Request inner, outer;
    MPI_Status status;
    int code;
    struct copy *copies;
};

static int advance(void *state) {
    struct pending *pending = state;
    int is_done = 0;
    pending->code = PMPI_Test(&pending->inner, &is_done, &pending->status);
    if (!is_done && pending->code == MPI_SUCCESS) return MPI_SUCCESS;
    drop_copies(pending->copies, true);
    return PMPI_Grequest_complete(pending->outer);
}

static int query(void *state, MPI_Status *status) {
    *status = ((struct pending *)state)->status;
    return ((struct pending *)state)->code;
}

static int release(void *state) {
    free(state);
    return MPI_SUCCESS;
}

static int cancel(void *state, int is_complete) {
    return is_complete ? MPI_SUCCESS : PMPI_Cancel(&((struct pending *)state)->inner);
}

int finish_sections(struct sections *sections, int code, MPI_Request *request) {
    while (sections->type_count) PMPI_Type_free(&sections->types[--sections->type_count]);
    if (!sections->copies || !request || code != MPI_SUCCESS) return drop_copies(sections->copies, !request), code;
    struct pending *pending = allocate(1, sizeof *pending);
    pending->inner = *request;
    pending->copies = sections->copies;
    code = PMPIX_Grequest_start_progress(advance, query, release, cancel, pending, &pending->outer);
    *request = pending->outer;
    return code;
}
