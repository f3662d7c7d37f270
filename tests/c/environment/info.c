// Info objects, which work before MPI_Init.
// test: ranks=alone abi=both
// test: ranks=alone args=stale status=nonzero expect="MPI_Info_set: info is 0x" expect="has been freed"
#include "check.h"

int main(int argc, char **argv) {
    MPI_Info info, copy;
    char text[MPI_MAX_INFO_KEY + 1];
    int count, flag, length = 4;

    MPI_Info_create(&info);
    MPI_Info_set(info, "colour", "red");
    MPI_Info_set(info, "shape", "round");
    MPI_Info_set(info, "colour", "purple");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "colour");
    MPI_Info_get_nkeys(info, &count);
    CHECK_EQ(count, 1);
    MPI_Info_get_valuelen(info, "colour", &count, &flag);
    CHECK(!flag);

    MPI_Info_get_nthkey(copy, 0, text);
    CHECK(!strcmp(text, "colour"));
    MPI_Info_get_string(copy, "colour", &length, text, &flag);
    CHECK(flag && length == 7 && !strcmp(text, "pur"));
    MPI_Info_get(MPI_INFO_ENV, "command", MPI_MAX_INFO_KEY, text, &flag);
    CHECK(flag && !strncmp(text, argv[0], MPI_MAX_INFO_KEY));
    CHECK(MPI_Info_fromint(MPI_Info_toint(copy)) == copy);

    /* Slots are reused, but two live objects never share a handle. */
    for (int round = 0; round < 1000; round++) {
        MPI_Info other;
        MPI_Info_create(&other);
        CHECK(other != info && other != copy);
        MPI_Info_free(&other);
    }

    MPI_Info stale = info;
    MPI_Info_free(&info);
    CHECK(info == MPI_INFO_NULL);
    if (argc > 1) MPI_Info_set(stale, "colour", "red");
    MPI_Info_free(&copy);
}
