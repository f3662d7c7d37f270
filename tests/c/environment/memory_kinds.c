/* A session, and all that is made from it, tell which kinds of memory they take. */
// test: ranks=1 abi=both
// test: ranks=1 flags="-memory-alloc-kinds rocm,mpi:alloc_mem" args="rocm,mpi:alloc_mem mpi,system,mpi:alloc_mem"
#include "check.h"

#define KEY "mpi_memory_alloc_kinds"
#define PROMISE "mpi_assert_memory_alloc_kinds"

static MPI_Info hint(const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info), MPI_Info_set(info, key, value);
    return info;
}

static void check_key(MPI_Info info, const char *key, const char *expected) {
    char kinds[100] = "absent";
    int found;
    MPI_Info_get_string(info, key, &(int){sizeof kinds}, kinds, &found);
    if (strcmp(kinds, expected)) FAIL("%s is \"%s\", not \"%s\"", key, kinds, expected);
}

static void check_objects(MPI_Comm parent, MPI_Info given, const char *kinds, const char *promised) {
    MPI_Info infos[3];
    MPI_Comm comm;
    MPI_Win win;
    MPI_File file;
    MPI_Comm_dup_with_info(parent, given, &comm), MPI_Comm_get_info(comm, infos);
    MPI_Win_create_dynamic(given, comm, &win), MPI_Win_get_info(win, infos + 1);
    MPI_File_open(comm, "/dev/null", MPI_MODE_RDONLY, given, &file), MPI_File_get_info(file, infos + 2);
    for (int k = 0; k < 3; k++) check_key(infos[k], KEY, kinds), check_key(infos[k], PROMISE, promised);
    MPI_Win_free(&win), MPI_File_close(&file), MPI_Comm_free(&comm);
}

static void check_session(MPI_Info given, const char *kinds) {
    MPI_Info info;
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(given, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Session_get_info(session, &info), check_key(info, KEY, kinds);
    MPI_Group_from_session_pset(session, "mpi://SELF", &group);
    MPI_Comm_create_from_group(group, "kinds", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    check_objects(comm, MPI_INFO_NULL, kinds, "absent");
    MPI_Comm_free(&comm), MPI_Group_free(&group), MPI_Session_finalize(&session);
}

int main(int argc, char **argv) {
    const char *asked = argc > 1 ? argv[1] : "mpi,system", *kinds = argc > 1 ? argv[2] : asked;
    MPI_Comm family;
    MPI_Init(&argc, &argv);
    check_key(MPI_INFO_ENV, KEY, asked);
    check_objects(MPI_COMM_WORLD, hint(KEY, "system"), kinds, "absent");
    check_objects(MPI_COMM_WORLD, hint(PROMISE, "system, mpi:alloc_mem"), kinds, "system, mpi:alloc_mem");
    check_objects(MPI_COMM_SELF, hint(PROMISE, "system,cuda:device"), kinds, "absent");
    check_session(MPI_INFO_NULL, kinds);
    check_session(hint(KEY, "cuda:device, MPI:win_allocate,system"), "mpi,system,MPI:win_allocate");
    MPI_Comm_get_parent(&family);
    if (family == MPI_COMM_NULL) {
        char *words[] = {"mpi:win_allocate_shared", "mpi,system,mpi:win_allocate_shared", NULL};
        MPI_Comm_spawn(argv[0], words, 1, hint(KEY, words[0]), 0, MPI_COMM_SELF, &family, MPI_ERRCODES_IGNORE);
    }
    MPI_Barrier(family);
    return MPI_Finalize();
}
