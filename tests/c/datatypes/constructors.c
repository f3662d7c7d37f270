// test: ranks=alone abi=both
/* Each constructor, in both count widths: what it selects, its bounds, and how it decodes. */
#include "check.h"

#define LENGTH(array) (int)(sizeof array / sizeof *array)
#define LIST(type, ...) (type[]){__VA_ARGS__}, LENGTH(((type[]){__VA_ARGS__}))
#define INTS(...) ((int[]){__VA_ARGS__})
#define AINTS(...) ((MPI_Aint[]){__VA_ARGS__})
#define COUNTS(...) ((MPI_Count[]){__VA_ARGS__})

/* `type` selects these ints, and decodes to `arguments`: integers, addresses and large counts in a row. */
static void verify(MPI_Datatype type, int combiner, int lb, int extent, const int *selected, int count,
                   const long *arguments, int total) {
    int memory[64], packed[64], position = 0, size, found;
    for (int i = 0; i < 64; i++) memory[i] = i - 16;
    MPI_Type_commit(&type);
    MPI_Pack(memory + 16, 1, type, packed, sizeof packed, &position, MPI_COMM_SELF);
    MPI_Type_size(type, &size);
    CHECK(position == 4 * count && size == position && !memcmp(packed, selected, size));
    MPI_Aint low, length, addresses[16];
    MPI_Type_get_extent(type, &low, &length);
    CHECK_EQ(low, 4 * lb);
    CHECK_EQ(length, 4 * extent);

    MPI_Count ni, na, nc, nd, counts[16];
    MPI_Datatype types[2];
    int integers[16];
    MPI_Type_get_envelope_c(type, &ni, &na, &nc, &nd, &found);
    CHECK_EQ(found, combiner);
    CHECK_EQ(ni + na + nc, total);
    MPI_Type_get_contents_c(type, ni, na, nc, nd, integers, addresses, counts, types);
    for (int i = 0; i < total; i++)
        CHECK_EQ(i < ni ? integers[i] : i < ni + na ? addresses[i - ni] : counts[i - ni - na], arguments[i]);
    CHECK(types[nd - 1] == MPI_INT);
    MPI_Type_free(&type);
    CHECK(type == MPI_DATATYPE_NULL);
}

static void lists(void) {
    MPI_Datatype t[2], two[] = {MPI_INT, MPI_INT};
#define BOTH(...) for (int form = 0; form < 2; form++) verify(t[form], __VA_ARGS__)
    MPI_Type_contiguous(3, MPI_INT, t);
    MPI_Type_contiguous_c(3, MPI_INT, t + 1);
    BOTH(MPI_COMBINER_CONTIGUOUS, 0, 3, LIST(int, 0, 1, 2), LIST(long, 3));
    MPI_Type_vector(2, 2, -3, MPI_INT, t);
    MPI_Type_vector_c(2, 2, -3, MPI_INT, t + 1);
    BOTH(MPI_COMBINER_VECTOR, -3, 5, LIST(int, 0, 1, -3, -2), LIST(long, 2, 2, -3));
    MPI_Type_create_hvector(3, 1, 8, MPI_INT, t);
    MPI_Type_create_hvector_c(3, 1, 8, MPI_INT, t + 1);
    BOTH(MPI_COMBINER_HVECTOR, 0, 5, LIST(int, 0, 2, 4), LIST(long, 3, 1, 8));
    MPI_Type_indexed(3, INTS(2, 0, 1), INTS(5, -9, 1), MPI_INT, t);
    MPI_Type_indexed_c(3, COUNTS(2, 0, 1), COUNTS(5, -9, 1), MPI_INT, t + 1);
    BOTH(MPI_COMBINER_INDEXED, 1, 6, LIST(int, 5, 6, 1), LIST(long, 3, 2, 0, 1, 5, -9, 1));
    MPI_Type_create_hindexed(2, INTS(1, 2), AINTS(12, -4), MPI_INT, t);
    MPI_Type_create_hindexed_c(2, COUNTS(1, 2), COUNTS(12, -4), MPI_INT, t + 1);
    BOTH(MPI_COMBINER_HINDEXED, -1, 5, LIST(int, 3, -1, 0), LIST(long, 2, 1, 2, 12, -4));
    MPI_Type_create_indexed_block(2, 2, INTS(7, 1), MPI_INT, t);
    MPI_Type_create_indexed_block_c(2, 2, COUNTS(7, 1), MPI_INT, t + 1);
    BOTH(MPI_COMBINER_INDEXED_BLOCK, 1, 8, LIST(int, 7, 8, 1, 2), LIST(long, 2, 2, 7, 1));
    MPI_Type_create_hindexed_block(2, 1, AINTS(8, 20), MPI_INT, t);
    MPI_Type_create_hindexed_block_c(2, 1, COUNTS(8, 20), MPI_INT, t + 1);
    BOTH(MPI_COMBINER_HINDEXED_BLOCK, 2, 4, LIST(int, 2, 5), LIST(long, 2, 1, 8, 20));
    MPI_Type_create_struct(2, INTS(1, 2), AINTS(0, 16), two, t);
    MPI_Type_create_struct_c(2, COUNTS(1, 2), COUNTS(0, 16), two, t + 1);
    BOTH(MPI_COMBINER_STRUCT, 0, 6, LIST(int, 0, 4, 5), LIST(long, 2, 1, 2, 0, 16));
    MPI_Type_create_resized(MPI_INT, -4, 12, t);
    MPI_Type_create_resized_c(MPI_INT, -4, 12, t + 1);
    BOTH(MPI_COMBINER_RESIZED, -1, 3, LIST(int, 0), LIST(long, -4, 12));
}

static void arrays(void) {
    MPI_Datatype t;
    int c = MPI_ORDER_C, f = MPI_ORDER_FORTRAN, cyclic = MPI_DISTRIBUTE_CYCLIC;
    MPI_Type_create_subarray(2, INTS(3, 4), INTS(2, 1), INTS(1, 2), c, MPI_INT, &t);
    verify(t, MPI_COMBINER_SUBARRAY, 0, 12, LIST(int, 6, 10), LIST(long, 2, 3, 4, 2, 1, 1, 2, c));
    MPI_Type_create_subarray_c(2, COUNTS(3, 4), COUNTS(2, 1), COUNTS(1, 2), f, MPI_INT, &t);
    verify(t, MPI_COMBINER_SUBARRAY, 0, 12, LIST(int, 7, 8), LIST(long, 2, f, 3, 4, 2, 1, 1, 2));
    MPI_Type_create_darray(2, 1, 1, INTS(7), &cyclic, INTS(2), INTS(2), c, MPI_INT, &t);
    verify(t, MPI_COMBINER_DARRAY, 0, 7, LIST(int, 2, 3, 6), LIST(long, 2, 1, 1, 7, cyclic, 2, 2, c));
    MPI_Type_create_darray_c(2, 0, 1, COUNTS(7), &cyclic, INTS(2), INTS(2), c, MPI_INT, &t);
    verify(t, MPI_COMBINER_DARRAY, 0, 7, LIST(int, 0, 1, 4, 5), LIST(long, 2, 0, 1, cyclic, 2, 2, c, 7));
}

/* A long chain of freed types still decodes, and is freed without running out of stack. */
static void chain(void) {
    MPI_Datatype type, next;
    MPI_Type_contiguous(2, MPI_INT, &type);
    for (int i = 0; i < 100000; i++) {
        MPI_Type_dup(type, &next);
        MPI_Type_free(&type);
        type = next;
    }
    int ni, na, nd, combiner;
    MPI_Type_get_contents(type, 0, 0, 1, NULL, NULL, &next);
    MPI_Type_free(&type);
    MPI_Type_get_envelope(next, &ni, &na, &nd, &combiner);
    CHECK(ni == 0 && na == 0 && nd == 1 && combiner == MPI_COMBINER_DUP);
    MPI_Type_free(&next);
}

static void huge(void) {
    MPI_Datatype type, spaced;
    MPI_Count size, lb, extent;
    int small;
    MPI_Type_contiguous_c(1LL << 40, MPI_DOUBLE, &type);
    MPI_Type_create_resized(type, -8, 8, &spaced);
    MPI_Type_size(spaced, &small);
    MPI_Type_size_c(spaced, &size);
    CHECK(small == MPI_UNDEFINED && size == 1LL << 43);
    MPI_Type_get_true_extent_c(spaced, &lb, &extent);
    CHECK(lb == 0 && extent == size);
}

int main(void) {
    MPI_Init(NULL, NULL);
    lists();
    arrays();
    chain();
    huge();
    return MPI_Finalize();
}
