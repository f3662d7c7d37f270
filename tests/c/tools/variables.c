// Settings as control variables, and traffic as performance variables.
// test: abi=all env=CAMPION_SINGLE_COPY=off
#include "check.h"

static MPI_T_cvar_handle control(const char *name, MPI_T_enum *words) {
    int index, count;
    MPI_T_cvar_handle handle;
    CHECK_EQ(MPI_T_cvar_get_index(name, &index), MPI_SUCCESS);
    MPI_T_cvar_get_info(index, NULL, NULL, NULL, NULL, words, NULL, NULL, NULL, NULL);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
    CHECK_EQ(count, 1);
    return handle;
}

static MPI_T_pvar_handle gauge(MPI_T_pvar_session session, const char *name, int class) {
    int index, count;
    MPI_T_pvar_handle handle;
    CHECK_EQ(MPI_T_pvar_get_index(name, class, &index), MPI_SUCCESS);
    MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count);
    return handle;
}

int main(void) {
    int value, rank, length = 0;
    char text[64];
    CHECK_EQ(MPI_T_cvar_get_num(&value), MPI_T_ERR_NOT_INITIALIZED);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &value);
    CHECK_EQ(MPI_T_cvar_get_index("CAMPION_NOTHING", &value), MPI_T_ERR_INVALID_NAME);
    MPI_T_cvar_read(control("CAMPION_SINGLE_COPY", NULL), &value);
    CHECK_EQ(value, 0);

    MPI_T_enum words;
    MPI_T_cvar_handle handler = control("CAMPION_INITIAL_ERRHANDLER", &words);
    MPI_T_enum_get_item(words, 2, &value, text, &length);
    CHECK_EQ(length, sizeof "mpi_errors_return");
    MPI_T_enum_get_item(words, 2, &value, text, &length);
    CHECK(!strcmp(text, "mpi_errors_return"));
    CHECK_EQ(MPI_T_cvar_write(handler, &value), MPI_SUCCESS);

    MPI_Init(NULL, NULL);
    CHECK_ERROR(MPI_Comm_rank(MPI_COMM_WORLD, NULL), MPI_ERR_ARG, "rank is a null pointer");
    CHECK_EQ(MPI_T_cvar_write(handler, &value), MPI_T_ERR_CVAR_SET_NOT_NOW);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    MPI_T_pvar_session session;
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle sent = gauge(session, "bytes_sent", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle posted = gauge(session, "posted_receives", MPI_T_PVAR_CLASS_LEVEL);
    CHECK_EQ(MPI_T_pvar_start(session, posted), MPI_T_ERR_PVAR_NO_STARTSTOP);
    unsigned long long reading;
    for (int round = 0; round < 4; round++) {
        if (round == 1) MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
        if (round == 3) MPI_T_pvar_stop(session, sent);
        MPI_Sendrecv_replace(text, 10, MPI_CHAR, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_T_pvar_readreset(session, sent, &reading);
    CHECK_EQ(reading, 20);
    MPI_T_pvar_read(session, sent, &reading);
    CHECK_EQ(reading, 0);

    MPI_Request request;
    MPI_Irecv(text, 1, MPI_CHAR, 0, 9, MPI_COMM_SELF, &request);
    MPI_T_pvar_read(session, posted, &reading);
    CHECK_EQ(reading, 1);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_T_pvar_session stale = session;
    MPI_T_pvar_session_free(&session);
    CHECK_EQ(MPI_T_pvar_read(stale, sent, &reading), MPI_T_ERR_INVALID_SESSION);
    MPI_Finalize();
    MPI_T_finalize();
    CHECK_EQ(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
}
