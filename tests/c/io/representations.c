// test: ranks=alone abi=both
/* external32, and a representation of the user's that stores doubles as floats. */
#include "check.h"

static void holds(const char *name, const void *expected, size_t length) {
    char bytes[64];
    FILE *file = fopen(name, "r");
    CHECK_EQ(fread(bytes, 1, sizeof bytes, file), length);
    CHECK(!memcmp(bytes, expected, length));
    fclose(file);
}

/* A view of every second item, whose stride scales with the items' size in the file. */
static MPI_File open_view(const char *datarep, MPI_Datatype etype, MPI_Aint expected_extent) {
    MPI_File file;
    MPI_Datatype filetype;
    MPI_Aint extent;
    MPI_Type_vector(3, 1, 2, etype, &filetype);
    MPI_Type_commit(&filetype);
    MPI_File_open(MPI_COMM_SELF, datarep, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    CHECK_EQ(MPI_File_set_view(file, 0, etype, filetype, datarep, MPI_INFO_NULL), 0);
    MPI_File_get_type_extent(file, filetype, &extent);
    CHECK_EQ(extent, expected_extent);
    return file;
}

static void external32(void) {
    long values[] = {1, -2, 0x01020304}, back[] = {7, 7, 7, 7};
    MPI_Status status;
    int count;
    MPI_File file = open_view("external32", MPI_LONG, 20);
    MPI_File_write(file, values, 3, MPI_LONG, &status);
    MPI_Get_count(&status, MPI_LONG, &count);
    CHECK_EQ(count, 3);
    holds("external32", "\0\0\0\1\0\0\0\0\xff\xff\xff\xfe\0\0\0\0\1\2\3\4", 20);
    MPI_File_read_at_all(file, 1, back, 4, MPI_LONG, &status);
    MPI_Get_count(&status, MPI_LONG, &count);
    CHECK(count == 2 && back[0] == -2 && back[1] == 0x01020304 && back[2] == 7);

    /* A value that four bytes cannot hold is refused, and the file keeps what it had. */
    long large[] = {5, 1L << 31};
    CHECK_ERROR(MPI_File_write_at_all(file, 0, large, 2, MPI_LONG, &status), MPI_ERR_CONVERSION, "MPI_INT64_T");
    holds("external32", "\0\0\0\1\0\0\0\0\xff\xff\xff\xfe\0\0\0\0\1\2\3\4", 20);
    MPI_Aint at = 0;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Pack_external("external32", large, 2, MPI_LONG, back, 8, &at), MPI_ERR_CONVERSION, "MPI_LONG");
    CHECK_EQ(MPI_Pack_external("external32", large, 2, MPI_UNSIGNED_LONG, back, 8, &at), MPI_SUCCESS);
    at = 0;
    CHECK_EQ(MPI_Pack_external("external32", L"\uff21", 1, MPI_WCHAR, back, 8, &at), MPI_SUCCESS);
    CHECK_ERROR(MPI_Pack_external("external32", L"\U0001f600", 1, MPI_WCHAR, back, 8, &at), MPI_ERR_CONVERSION, "MPI_WCHAR");
    MPI_File_close(&file);
}

static int widen(void *user, MPI_Datatype type, int count, void *file, MPI_Offset position, void *state) {
    for (int i = 0; i < count; i++) ((double *)user)[position + i] = ((float *)file)[i];
    return *(int *)state;
}

static int narrow(void *user, MPI_Datatype type, int count, void *file, MPI_Offset position, void *state) {
    for (int i = 0; i < count; i++) ((float *)file)[i] = ((double *)user)[position + i];
    return *(int *)state;
}

static int four(MPI_Datatype type, MPI_Aint *extent, void *state) {
    CHECK(type == MPI_DOUBLE);
    *extent = 4;
    return MPI_SUCCESS;
}

static void registered(void) {
    static int code;
    double values[] = {1.5, 2.5, 3.5}, back[3] = {0};
    MPI_Register_datarep("single", widen, narrow, four, &code);
    CHECK_ERROR(MPI_Register_datarep("single", widen, narrow, four, &code), MPI_ERR_DUP_DATAREP, "single");
    MPI_File file = open_view("single", MPI_DOUBLE, 20);
    MPI_File_write(file, values, 3, MPI_DOUBLE, MPI_STATUS_IGNORE);
    holds("single", (float[]){1.5, 0, 2.5, 0, 3.5}, 20);
    MPI_File_read_at(file, 1, back, 3, MPI_DOUBLE, MPI_STATUS_IGNORE);
    CHECK(back[0] == 2.5 && back[1] == 3.5 && back[2] == 0);
    code = 9;
    CHECK_ERROR(MPI_File_write(file, values, 1, MPI_DOUBLE, MPI_STATUS_IGNORE), MPI_ERR_CONVERSION, "returned 9");
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "xdr", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP, "xdr");
    MPI_File_close(&file);
}

int main(void) {
    MPI_Init(NULL, NULL);
    external32();
    registered();
    return MPI_Finalize();
}
