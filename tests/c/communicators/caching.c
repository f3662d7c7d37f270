// Attributes, names and hints on communicators.
// test: ranks=1 abi=all
#include "check.h"
#include <stdint.h>

static char deleted[16];

static int next_letter(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag) {
    *(intptr_t *)out = (intptr_t)in + 1;
    *flag = 1;
    return MPI_SUCCESS;
}

static int note(MPI_Comm comm, int key, void *value, void *state) {
    int size;
    MPI_Comm_size(comm, &size);
    deleted[strlen(deleted)] = (char)(intptr_t)value;
    return MPI_SUCCESS;
}

int main(void) {
    int changing, copied, dropped, flag, length, *limit;
    char text[MPI_MAX_OBJECT_NAME];
    void *value;
    MPI_Comm copy;
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &limit, &flag);
    CHECK(flag && *limit >= (1 << 30) - 1);
    CHECK_ERROR(MPI_Comm_set_attr(MPI_COMM_SELF, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL, "did not create");

    MPI_Comm_create_keyval(next_letter, note, &changing, NULL);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note, &copied, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note, &dropped, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, dropped, (void *)'x');
    MPI_Comm_set_attr(MPI_COMM_SELF, changing, (void *)'a');
    MPI_Comm_set_attr(MPI_COMM_SELF, copied, (void *)'m');
    MPI_Comm_set_attr(MPI_COMM_SELF, dropped, (void *)'y');
    /* Its attribute keeps the key alive, however often it is freed. */
    for (int round = 0; round < 3; round++) CHECK_EQ(MPI_Comm_free_keyval(&(int){changing}), MPI_SUCCESS);
    MPI_Comm_dup(MPI_COMM_SELF, &copy);
    MPI_Comm_get_attr(copy, dropped, &value, &flag);
    CHECK(!flag);

    MPI_Comm_get_name(copy, text, &length);
    CHECK_EQ(length, 0);
    MPI_Comm_set_name(copy, " a copy  ");
    MPI_Comm_get_name(copy, text, &length);
    CHECK(!strcmp(text, " a copy") && length == 7);

    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Info_set(info, "unknown", "true");
    MPI_Comm_set_info(copy, info);
    MPI_Comm_get_info(copy, &info);
    MPI_Info_get(info, "mpi_assert_no_any_tag", 9, text, &flag);
    CHECK(flag && !strcmp(text, "true"));
    MPI_Info_get(info, "unknown", 9, text, &flag);
    CHECK(!flag);

    /* Those of MPI_COMM_SELF go at the end, newest first. */
    MPI_Comm_free(&copy);
    MPI_Finalize();
    CHECK(!strcmp(deleted, "x" "mb" "yma"));
}
