// Spawning, and what the two sides can then do together.
// test: ranks=alone,2 abi=both
// test: ranks=2 flags="-launcher fork -hosts a,b,c" env=CAMPION_TCP_INTERFACES=lo
// test: ranks=2 networks=ofi
#include "check.h"
#include <unistd.h>

enum { LARGE = 1 << 18 };

static int size_of(MPI_Comm comm) {
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

static int rank_in(MPI_Comm comm) {
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

/* Every member sends a large message to the next. */
static void pass_round(MPI_Comm comm) {
    static int sent[LARGE], received[LARGE];
    int rank = rank_in(comm), size = size_of(comm), before = (rank + size - 1) % size;
    for (int i = 0; i < LARGE; i++) sent[i] = i + rank;
    MPI_Sendrecv(sent, LARGE, MPI_INT, (rank + 1) % size, 0, received, LARGE, MPI_INT, before, 0, comm,
                 MPI_STATUS_IGNORE);
    for (int i = 0; i < LARGE; i++) CHECK_EQ(received[i], i + before);
}

static void merge_and_part(MPI_Comm *inter, int high, int expected_size) {
    MPI_Comm all;
    MPI_Intercomm_merge(*inter, high, &all);
    CHECK_EQ(size_of(all), expected_size);
    pass_round(all);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(inter);
    CHECK(*inter == MPI_COMM_NULL);
}

/* Parents and children together spawn a third job, which has met neither. */
static void spawn_together(char *program, MPI_Comm *inter, int high) {
    MPI_Comm both, grandchildren;
    MPI_Intercomm_merge(*inter, high, &both);
    int size = size_of(both);
    MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, size - 1, both, &grandchildren, MPI_ERRCODES_IGNORE);
    merge_and_part(&grandchildren, 0, size + 1);
    MPI_Comm_free(&both);
    MPI_Comm_disconnect(inter);
}

static void be_child(MPI_Comm parent, int argc, char **argv) {
    char text[4096];
    int parents, length, *appnum, found;
    MPI_Comm_remote_size(parent, &parents);
    MPI_Comm_get_name(parent, text, &length);
    CHECK(!strcmp(text, "MPI_COMM_PARENT"));
    if (argc == 1) {
        merge_and_part(&parent, 1, parents + 1);
    } else {
        MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &found);
        CHECK_EQ(*appnum, rank_in(MPI_COMM_WORLD) > 0);
        CHECK(!strcmp(argv[1], *appnum ? "" : "two words"));
        CHECK_EQ(!strcmp(getcwd(text, sizeof text), "/"), *appnum);
        CHECK(!strcmp(getenv("HEIRLOOM"), *appnum ? "changed" : "kept"));
        spawn_together(argv[0], &parent, 1);
    }
    MPI_Comm_get_parent(&parent);
    CHECK(parent == MPI_COMM_NULL);
}

static void fail_to_spawn(char *program, char **argv, int count, int class, const char *text) {
    MPI_Comm children;
    int codes[2] = {0, 0};
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Comm_spawn(program, argv, count, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children, codes), class, text);
    CHECK(children == MPI_COMM_NULL);
    for (int i = 0; i < count; i++) CHECK_EQ(codes[i], MPI_ERR_SPAWN);
}

static void be_parent(char *program) {
    MPI_Comm children;
    MPI_Info infos[2] = {MPI_INFO_NULL};
    int counts[] = {1, 2}, codes[] = {-1, -1, -1};
    char *programs[] = {program, program}, *first[] = {"two words", NULL}, *second[] = {"", NULL};
    char **arguments[] = {first, second};

    fail_to_spawn("no-such-program", MPI_ARGV_NULL, 2, MPI_ERR_SPAWN, "cannot run no-such-program");
    fail_to_spawn("sh", (char *[]){"-c", "exit 3", NULL}, 2, MPI_ERR_SPAWN, "status 3 before MPI_Init");
    fail_to_spawn(program, MPI_ARGV_NULL, 0, MPI_ERR_ARG, "maxprocs is 0");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Comm_spawn("true", NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children, NULL), MPI_ERR_SPAWN, "");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);

    setenv("HEIRLOOM", "kept", 1);
    MPI_Info_create(&infos[1]);
    MPI_Info_set(infos[1], "wdir", "/");
    MPI_Info_set(infos[1], "env", "HEIRLOOM=changed");
    MPI_Comm_spawn_multiple(2, programs, arguments, counts, infos, 0, MPI_COMM_WORLD, &children, codes);
    for (int i = 0; i < 3; i++) CHECK_EQ(codes[i], MPI_SUCCESS);
    MPI_Info_free(&infos[1]);
    spawn_together(program, &children, 0);
}

int main(int argc, char **argv) {
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    if (parent == MPI_COMM_NULL) be_parent(argv[0]);
    else be_child(parent, argc, argv);
    return MPI_Finalize();
}
