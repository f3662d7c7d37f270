/* The deprecated and removed names do what their successors do. */
// test: ranks=1
#include "check.h"

static int calls;
static void count_call(MPI_Comm *comm, int *code, ...) { calls++; }

int main(void) {
    int data[3], key, found, *value;
    MPI_Aint first, last, lb, ub, extent;
    MPI_Count size, start, span;
    MPI_Datatype types[3];
    MPI_Errhandler handler, got;
    MPI_Status status;
    MPI_Init(NULL, NULL);
    MPI_Address(data, &first), MPI_Get_address(data + 2, &last);
    CHECK(MPI_Aint_diff(last, first) == 8 && MPI_Aint_add(first, 8) == last);

    MPI_Type_hvector(2, 1, 12, MPI_INT, &types[0]);
    MPI_Type_hindexed(2, (int[]){1, 1}, (MPI_Aint[]){0, 12}, MPI_INT, &types[1]);
    MPI_Type_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 12}, (MPI_Datatype[]){MPI_INT, MPI_INT}, &types[2]);
    for (int k = 0; k < 3; k++) {
        MPI_Type_lb(types[k], &lb), MPI_Type_ub(types[k], &ub), MPI_Type_extent(types[k], &extent);
        MPI_Type_size_x(types[k], &size), MPI_Type_get_extent_x(types[k], &start, &span);
        CHECK(lb == 0 && ub == 16 && extent == 16 && size == 8 && start == 0 && span == 16);
        MPI_Type_get_true_extent_x(types[k], &start, &span);
        CHECK(start == 0 && span == 16);
    }
    MPI_Status_set_elements_x(&status, MPI_INT, 1LL << 33), MPI_Get_elements_x(&status, MPI_INT, &size);
    CHECK_EQ(size, 1LL << 33);

    MPI_Keyval_create(MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN, &key, NULL);
    MPI_Attr_put(MPI_COMM_WORLD, key, data), MPI_Attr_get(MPI_COMM_WORLD, key, &value, &found);
    CHECK(found && value == data);
    MPI_Attr_delete(MPI_COMM_WORLD, key), MPI_Attr_get(MPI_COMM_WORLD, key, &value, &found), MPI_Keyval_free(&key);
    CHECK(!found && key == MPI_KEYVAL_INVALID);

    MPI_Errhandler_create(count_call, &handler), MPI_Errhandler_set(MPI_COMM_WORLD, handler);
    MPI_Errhandler_get(MPI_COMM_WORLD, &got), MPI_Send(data, 1, MPI_INT, 5, 0, MPI_COMM_WORLD);
    CHECK(got == handler && calls == 1);
    MPI_Finalize();
}
