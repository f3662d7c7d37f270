// Sessions before, beside and after the world model.
// test: ranks=1,3 abi=both
// test: args=outlives status=nonzero expect="MPI_Barrier: comm is 0x"
#include "check.h"

static int outlives;

static void use_a_session(void) {
    MPI_Session session;
    MPI_Group group, other;
    MPI_Comm comm;
    MPI_Info info;
    char name[MPI_MAX_PSET_NAME_LEN];
    int length = sizeof name, size, sum, one = 1, flag;

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, name);
    CHECK(!strcmp(name, "mpi://WORLD") && length == 12);
    CHECK_ERROR(MPI_Group_from_session_pset(session, "mpi://MARS", &group), MPI_ERR_ARG, "mpi://MARS");
    MPI_Group_from_session_pset(session, name, &group);
    MPI_Group_size(group, &size);
    /* The session's handler hears of this, although that of MPI_COMM_SELF would end the job. */
    CHECK_ERROR(MPI_Group_incl(group, 1, &size, &other), MPI_ERR_RANK, "is not in a group");

    MPI_Session_get_pset_info(session, name, &info);
    MPI_Info_get_string(info, "mpi_size", &length, name, &flag);
    CHECK(flag && atoi(name) == size);
    MPI_Info_free(&info);

    MPI_Comm_create_from_group(group, "sessions test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQ(sum, size);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
    if (outlives) MPI_Barrier(comm);
    CHECK(session == MPI_SESSION_NULL);
}

int main(int argc, char **argv) {
    outlives = argc > 1;
    int flag, provided;
    MPI_Info info;
    MPI_Session session;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "many");
    CHECK_ERROR(MPI_Session_init(info, MPI_ERRORS_RETURN, &session), MPI_ERR_ARG, "thread_level is \"many\"");

    use_a_session();
    MPI_Initialized(&flag);
    CHECK(!flag);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    CHECK_EQ(provided, MPI_THREAD_MULTIPLE);
    use_a_session();
    MPI_Finalize();
    use_a_session();
    MPI_Finalized(&flag);
    CHECK(flag);
}
