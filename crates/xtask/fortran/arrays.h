/* The buffers of mpi_f08, which come as descriptors. */
#include "runtime.h"

/* gfortran's descriptor of an assumed-rank argument. */
struct array {
    char *base;
    size_t offset, element_size;
    int version;
    signed char rank, type;
    short attribute;
    size_t span;
    struct { ptrdiff_t stride, lower, upper; } dimension[15];
};

/* Codes for `type`. The first is ours. Under the last two, `element_size` is not that of the data. */
enum { UNKNOWN_TYPE = -1, SIMPLE_TYPE = 1, CLASS_TYPE = 7, UNLIMITED_TYPE = 10 };

/* The C library knows an address with this mark as that of a descriptor, and works on the array in place. */
#define DESCRIPTOR_MARK (0xf08aUL << 48)

static inline bool is_one_run(const struct array *array) {
    bool is_packed = !array->span || array->span == array->element_size ||
                     array->type == CLASS_TYPE || array->type == UNLIMITED_TYPE;
    bool is_run = true;
    ptrdiff_t elements = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        ptrdiff_t extent = array->dimension[axis].upper - array->dimension[axis].lower + 1;
        /* It is empty, or of assumed size. */
        if (extent <= 0) return true;
        if (extent > 1 && (!is_packed || array->dimension[axis].stride != elements)) is_run = false;
        elements *= extent;
    }
    return is_run;
}

static inline void *as_array(const struct array *array) {
    if (array->type != UNKNOWN_TYPE && is_one_run(array)) return as_buffer(array->base);
    return (void *)((size_t)array | DESCRIPTOR_MARK);
}

/* The Fortran standard's descriptor, which a BIND(C) procedure gets. */
struct c_array {
    char *base;
    size_t element_size;
    int version;
    signed char rank, attribute;
    short type;
    struct { ptrdiff_t lower, extent, step; } dimension[15];
};

/* A negative type is a polymorphic one, for which gfortran gives no usable size. */
static inline struct array *from_c(const struct c_array *from, struct array *array) {
    *array = (struct array){from->base, 0, from->element_size, 0, from->rank, from->type < 0 ? UNKNOWN_TYPE : SIMPLE_TYPE, 0, 1};
    bool is_in_elements = from->element_size;
    for (int axis = 0; is_in_elements && axis < from->rank; axis++)
        is_in_elements = from->dimension[axis].step % (ptrdiff_t)from->element_size == 0;
    if (is_in_elements) array->span = from->element_size;
    for (int axis = 0; axis < from->rank; axis++) {
        array->dimension[axis].stride = from->dimension[axis].step / (ptrdiff_t)array->span;
        array->dimension[axis].lower = 1;
        array->dimension[axis].upper = from->dimension[axis].extent;
    }
    return array;
}
