// test: ranks=alone abi=both
/* Names, attributes, element counts, packing, and types found by their properties. */
#include "check.h"

static int deleted;

static int forget(MPI_Datatype type, int key, void *value, void *state) {
    deleted += *(int *)value;
    return MPI_SUCCESS;
}

static void names_and_attributes(void) {
    char name[MPI_MAX_OBJECT_NAME];
    int length, key, flag, seven = 7, *value;
    MPI_Datatype type, copy;
    MPI_Type_get_name(MPI_DOUBLE_INT, name, &length);
    CHECK(!strcmp(name, "MPI_DOUBLE_INT"));
    MPI_Type_get_name(MPI_C_COMPLEX, name, &length);
    CHECK(!strcmp(name, "MPI_C_COMPLEX"));
    MPI_Type_dup(MPI_INT, &type);
    MPI_Type_set_name(type, "cell");
    MPI_Type_get_name(type, name, &length);
    CHECK(!strcmp(name, "cell") && length == 4);

    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, forget, &key, NULL);
    MPI_Type_set_attr(type, key, &seven);
    MPI_Type_dup(type, &copy);
    MPI_Type_get_attr(copy, key, &value, &flag);
    CHECK(flag && value == &seven);
    MPI_Type_delete_attr(type, key);
    MPI_Type_free_keyval(&key);
    MPI_Type_free(&type);
    MPI_Type_free(&copy);
    CHECK_EQ(deleted, 14);
}

static void packing(void) {
    struct { long id; double mass; } item = {-2, 1.0}, back;
    MPI_Aint places[2], size, at = 0;
    MPI_Datatype type;
    MPI_Get_address(&item.id, places);
    MPI_Get_address(&item.mass, places + 1);
    MPI_Type_create_struct(2, (int[]){1, 1}, places, (MPI_Datatype[]){MPI_LONG, MPI_DOUBLE}, &type);
    MPI_Type_commit(&type);

    char bytes[32];
    int position = 0, count;
    MPI_Pack_size(2, type, MPI_COMM_SELF, &count);
    CHECK_EQ(count, 32);
    MPI_Pack(MPI_BOTTOM, 1, type, bytes, sizeof bytes, &position, MPI_COMM_SELF);
    position = 8;
    MPI_Unpack(bytes, 16, &position, &back.mass, 1, MPI_DOUBLE, MPI_COMM_SELF);
    CHECK(back.mass == 1.0 && position == 16);

    MPI_Pack_external_size("external32", 1, type, &size);
    MPI_Pack_external("external32", MPI_BOTTOM, 1, type, bytes, sizeof bytes, &at);
    CHECK(size == 12 && at == 12 && !memcmp(bytes, "\xff\xff\xff\xfe\x3f\xf0\0\0\0\0\0", 12));
    at = 0;
    MPI_Unpack_external("external32", bytes, 12, &at, &back.id, 1, MPI_LONG);
    CHECK_EQ(back.id, -2);

    MPI_Status status;
    MPI_Status_set_elements(&status, type, 3);
    MPI_Get_count(&status, type, &count);
    CHECK_EQ(count, MPI_UNDEFINED);
    MPI_Get_elements(&status, MPI_2INT, &count);
    CHECK_EQ(count, 6);
    MPI_Count many;
    MPI_Status_set_elements_c(&status, MPI_SHORT, 1LL << 40);
    MPI_Get_count_c(&status, MPI_INT, &many);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(many == 1LL << 39 && count == MPI_UNDEFINED);
}

static void matching(void) {
    MPI_Datatype type, again;
    int size;
    MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &type);
    CHECK(type == MPI_COMPLEX16);
    MPI_Type_get_value_index(MPI_SHORT, MPI_INT, &type);
    CHECK(type == MPI_SHORT_INT);
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &type);
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &again);
    MPI_Type_size(type, &size);
    CHECK(type == again && size == 8);
    MPI_Type_create_f90_complex(6, 30, &type);
    MPI_Type_size(type, &size);
    CHECK_EQ(size, 8);
    MPI_Type_create_f90_integer(4, &type);
    short a = 3, b = 4;
    MPI_Reduce_local(&a, &b, 1, type, MPI_PROD);
    CHECK_EQ(b, 12);
}

static void subtract(void *in, void *inout, int *len, MPI_Datatype *type) {
    CHECK(*type == MPI_INT);
    for (int i = 0; i < *len; i++) ((int *)inout)[i] = ((int *)in)[i] - ((int *)inout)[i];
}

static void operations(void) {
    MPI_Op op;
    int commutes, a[] = {9, 8}, b[] = {1, 3};
    MPI_Op_create(subtract, 0, &op);
    MPI_Op_commutative(op, &commutes);
    MPI_Reduce_local(a, b, 2, MPI_INT, op);
    MPI_Op_free(&op);
    CHECK(!commutes && b[0] == 8 && b[1] == 5 && op == MPI_OP_NULL);
    long double third = 1.0L / 3, sum = 1e-18L;
    MPI_Reduce_local(&third, &sum, 1, MPI_LONG_DOUBLE, MPI_SUM);
    CHECK(sum == third + 1e-18L);
}

static void bad_input(void) {
    MPI_Datatype type, predefined = MPI_INT;
    int data[4] = {0}, out[4], position = 0;
    MPI_Comm self = MPI_COMM_SELF;
    MPI_Comm_set_errhandler(self, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT, "count is -1");
    CHECK_ERROR(MPI_Type_indexed(2, (int[]){1, -4}, data, MPI_INT, &type), MPI_ERR_ARG, "lengths[1] is -4");
    CHECK_ERROR(MPI_Type_contiguous_c(1LL << 62, MPI_INT, &type), MPI_ERR_VALUE_TOO_LARGE, "63 bits");
    CHECK_ERROR(MPI_Type_free(&predefined), MPI_ERR_TYPE, "MPI_INT");
    MPI_Type_contiguous(2, MPI_INT, &type);
    CHECK_ERROR(MPI_Pack(data, 1, type, out, 16, &position, self), MPI_ERR_TYPE, "MPI_Type_commit");
    CHECK_ERROR(MPI_Pack(NULL, 1, MPI_INT, out, 16, &position, self), MPI_ERR_BUFFER, "null");
    CHECK_ERROR(MPI_Pack(data, 4, MPI_INT, out, 15, &position, self), MPI_ERR_TRUNCATE, "outsize is 15");
    CHECK_ERROR(MPI_Reduce_local(data, out, 1, MPI_FLOAT, MPI_BAND), MPI_ERR_OP, "MPI_FLOAT");
    CHECK_EQ(position, 0);
}

int main(void) {
    MPI_Init(NULL, NULL);
    names_and_attributes();
    packing();
    matching();
    operations();
    bad_input();
    return MPI_Finalize();
}
