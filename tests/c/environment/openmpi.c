/* What only Open MPI's ABI has. tests/scripts/openmpi_binaries.sh builds this with Open MPI's header too. */
// test: abi=openmpi
#include "check.h"
#include <mpi-ext.h>

static MPI_Comm heard;

static void listen(MPI_Comm *comm, int *code, ...) { heard = *comm; }

static void add(void *in, void *inout, int *len, MPI_Datatype *type) {
    CHECK(*type == MPI_INT && *len == 1);
    *(int *)inout += *(int *)in;
}

static int note(MPI_Comm comm, int key, void *value, void *state) {
    heard = comm;
    return MPI_SUCCESS;
}

int main(void) {
    char text[MPI_MAX_LIBRARY_VERSION_STRING], name[MPI_MAX_INFO_KEY + 1];
    int rank, length, sum, both[2], key, flag, *value, keys;
    MPI_Init(NULL, NULL);
    MPI_Get_library_version(text, &length);
    CHECK(strstr(text, "Campion") && !MPIX_Query_cuda_support());
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    /* An argument that is ignored is never read through. */
    MPI_Gather(&rank, 1, MPI_INT, both, 1, rank ? (MPI_Datatype)0x7770 : MPI_INT, 0, MPI_COMM_WORLD);
    CHECK(rank || both[1] == 1);

    /* Callbacks are given addresses. */
    MPI_Op op;
    MPI_Op_create(add, 1, &op);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, op, MPI_COMM_WORLD);
    MPI_Op_free(&op);
    CHECK(sum == 1 && op == MPI_OP_NULL);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &sum);
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_SELF, &copy);
    MPI_Comm_get_attr(copy, key, &value, &flag);
    CHECK(flag && value == &sum && MPI_Comm_f2c(MPI_Comm_c2f(copy)) == copy);
    MPI_Comm_delete_attr(MPI_COMM_SELF, key);
    CHECK(heard == MPI_COMM_SELF);

    /* A code is its class, and still has the text. */
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(listen, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    CHECK_EQ(MPI_Send(&rank, 1, MPI_INT, 9, 0, MPI_COMM_WORLD), MPI_ERR_RANK);
    CHECK(heard == MPI_COMM_WORLD);
    CHECK_ERROR(MPI_Send(&rank, 1, MPI_INT, 7, 0, MPI_COMM_WORLD), MPI_ERR_RANK, "dest is 7");
    CHECK_ERROR(MPI_Send(&rank, 1, NULL, 0, 0, MPI_COMM_WORLD), MPI_ERR_TYPE, "no datatype");
    CHECK_ERROR(MPI_Send(&rank, 1, (MPI_Datatype)MPI_SUM, 0, 0, MPI_COMM_WORLD), MPI_ERR_TYPE, "no datatype");
    CHECK_EQ(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRHANDLER_NULL), MPI_ERR_ARG);
    CHECK_EQ(MPI_Comm_c2f(NULL), -1);

    /* Every key that the library gives fits the short limit, and can be read. */
    MPI_Info hints;
    MPI_Comm_get_info(MPI_COMM_WORLD, &hints);
    MPI_Info_get_nkeys(hints, &keys);
    CHECK(keys > 0);
    for (int n = 0; n < keys; n++) {
        name[MPI_MAX_INFO_KEY] = '!';
        MPI_Info_get_nthkey(hints, n, name);
        MPI_Info_get_valuelen(hints, name, &length, &flag);
        CHECK(flag && name[MPI_MAX_INFO_KEY] == '!');
    }

    MPI_Comm_split_type(MPI_COMM_WORLD, OMPI_COMM_TYPE_HOST, 0, MPI_INFO_NULL, &copy);
    MPI_Comm_size(copy, &sum);
    CHECK_EQ(sum, 2);
    return MPI_Finalize();
}
