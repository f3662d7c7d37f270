/* What a program can ask of the library, of a session and of a communicator. */
// test: ranks=2 abi=all
#include "check.h"

#define WORLD MPI_COMM_WORLD
static int calls;
static void on_session_error(MPI_Session *session, int *code, ...) { calls += *code == MPI_ERR_OTHER; }
static void on_window_error(MPI_Win *win, int *code, ...) { calls += *code == MPI_ERR_OTHER; }

static int has(MPI_Info info, const char *key, const char *expected) {
    char value[256];
    int found;
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &found);
    MPI_Info_free(&info);
    return found && (!expected || !strcmp(value, expected));
}

static void library(void) {
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int major, minor, *memory, yes = 1, no = 0;
    MPI_Info info;
    MPI_Get_version(&major, &minor), MPI_Get_library_version(text, &no);
    CHECK(major == MPI_VERSION && minor == MPI_SUBVERSION && !strncmp(text, "Campion", 7));
    CHECK(!MPI_Comm_get_name(MPI_COMM_NULL, text, &major) && !strcmp(text, "MPI_COMM_NULL"));
    MPI_Get_processor_name(text, &major), MPI_Query_thread(&minor), MPI_Is_thread_main(&yes);
    CHECK(major == (int)strlen(text) && major > 0 && minor == MPI_THREAD_SINGLE && yes);
    CHECK(MPI_Wtick() > 0 && MPI_Wtick() < 1e-3 && !MPI_Pcontrol(1));
    CHECK(!MPIX_Query_cuda_support() && !MPIX_Query_hip_support() && !MPIX_Query_rocm_support() && !MPIX_Query_ze_support());
    CHECK(!MPI_Alloc_mem(64, MPI_INFO_NULL, &memory) && (memory[15] = 1) && !MPI_Free_mem(memory));
    /* A long one starts at a huge page, and may end within one. */
    CHECK(!MPI_Alloc_mem(5 << 20, MPI_INFO_NULL, &memory) && (size_t)memory % (2 << 20) == 0);
    CHECK(memset(memory, 1, 5 << 20) && !MPI_Free_mem(memory));
    MPI_Info_create_env(1, (char *[]){"program", NULL}, &info);
    CHECK(has(info, "command", "program"));
    CHECK(!MPI_Get_hw_resource_info(&info) && !MPI_Info_free(&info));
    MPI_Abi_get_info(&info);
    CHECK(info == MPI_INFO_NULL || has(info, "mpi_aint_size", "8"));
    MPI_Abi_get_fortran_booleans(sizeof yes, &yes, &no, &major);
    CHECK(!major || yes != no);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Abi_get_fortran_info(&info);
    /* What is set already cannot be set again. */
    if (major) CHECK(MPI_Abi_set_fortran_booleans(sizeof yes, &yes, &no) != MPI_SUCCESS);
    MPI_Abi_get_version(&major, &minor);
    CHECK_EQ(info == MPI_INFO_NULL, major < 0);
    if (info == MPI_INFO_NULL) {
        MPI_Info_create(&info), MPI_Info_set(info, "mpi_integer_size", "8");
        CHECK_ERROR(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI, "mpi_integer_size is 8");
        MPI_Info_set(info, "mpi_integer_size", "4");
        CHECK(!MPI_Abi_set_fortran_info(info) && !MPI_Abi_get_fortran_info(&info));
    }
    CHECK(has(info, "mpi_real_size", "4") && MPI_Abi_set_fortran_info(info) != MPI_SUCCESS);
}

static void session(void) {
    MPI_Session session;
    MPI_Errhandler handler, got;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Info info;
    MPI_Request flush;
    int sets, sent = 7, received;
    void *address;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Session_create_errhandler(on_session_error, &handler), MPI_Session_set_errhandler(session, handler);
    MPI_Session_get_errhandler(session, &got), MPI_Session_call_errhandler(session, MPI_ERR_OTHER);
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &sets), MPI_Session_get_info(session, &info);
    CHECK(got == handler && calls == 1 && sets >= 2 && has(info, "thread_level", NULL));
    MPI_Group_from_session_pset(session, "mpi://SELF", &group);
    MPI_Comm_create_from_group(group, "queries", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0), MPI_Bsend(&sent, 1, MPI_INT, 0, 0, comm);
    MPI_Session_iflush_buffer(session, &flush), MPI_Recv(&received, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Wait(&flush, MPI_STATUS_IGNORE), MPI_Session_flush_buffer(session), MPI_Session_detach_buffer(session, &address, &sets);
    CHECK(received == 7 && address == MPI_BUFFER_AUTOMATIC);
    MPI_Comm_free(&comm), MPI_Group_free(&group), MPI_Session_finalize(&session);
}

static void communicators(int rank) {
    MPI_Comm copies[2], inter, graph, private;
    MPI_Request requests[3];
    MPI_Group remote;
    MPI_Info info;
    int result, other, got[2];
    MPI_Info_create(&info), MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Comm_dup_with_info(WORLD, info, &copies[0]), MPI_Comm_idup_with_info(WORLD, info, &copies[1], requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE), MPI_Info_free(&info);
    for (int k = 0; k < 2; k++) {
        MPI_Comm_compare(WORLD, copies[k], &result), MPI_Comm_get_info(copies[k], &info);
        CHECK(result == MPI_CONGRUENT && has(info, "mpi_assert_no_any_tag", "true"));
    }
    MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, 1 - rank, 0, &inter), MPI_Comm_remote_group(inter, &remote);
    MPI_Group_rank(remote, &result);
    CHECK_EQ(result, MPI_UNDEFINED);

    MPI_Cart_map(WORLD, 1, (int[]){1}, (int[]){0}, &result), MPI_Graph_map(WORLD, 2, (int[]){1, 2}, (int[]){1, 0}, &other);
    CHECK(result == (rank ? MPI_UNDEFINED : 0) && other == rank);
    MPI_Graph_create(WORLD, 2, (int[]){1, 2}, (int[]){1, 0}, 0, &graph);
    MPI_Graph_neighbors_count(graph, rank, &result), MPI_Graph_neighbors(graph, rank, 1, &other);
    CHECK(result == 1 && other == 1 - rank);

    /* Ready sends, of which the one on a private context passes a receive of anything. */
    MPIX_Comm_private(WORLD, &private);
    MPI_Irecv(&got[0], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
    MPI_Irecv(&got[1], 1, MPI_INT, other, 0, private, &requests[1]);
    MPI_Barrier(WORLD);
    MPI_Rsend(&(int){11}, 1, MPI_INT, other, 0, private), MPI_Irsend(&rank, 1, MPI_INT, other, 0, WORLD, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    CHECK(got[0] == other && got[1] == 11);
}

int main(void) {
    MPI_Errhandler handler;
    MPI_Win win;
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    session();
    communicators(rank);
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win), MPI_Win_create_errhandler(on_window_error, &handler);
    MPI_Win_set_errhandler(win, handler), MPI_Win_call_errhandler(win, MPI_ERR_OTHER), MPI_Win_free(&win);
    CHECK_EQ(calls, 2);
    library();
    MPI_Finalize();
}
