/* Reading the counters of MPI_T. */
#include "check.h"

/* What a counter has counted since the last call with its name. The first call starts it. */
static unsigned long long counted(const char *name) {
    static MPI_T_pvar_session session;
    static struct { MPI_T_pvar_handle handle; int is_started; unsigned long long last; } all[64];
    static int has_session;
    int index, ignored;
    unsigned long long now;
    if (!has_session++) MPI_T_init_thread(MPI_THREAD_SINGLE, &ignored), MPI_T_pvar_session_create(&session);
    CHECK_EQ(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index), MPI_SUCCESS);
    CHECK(index < 64);
    if (!all[index].is_started++) {
        MPI_T_pvar_handle_alloc(session, index, NULL, &all[index].handle, &ignored);
        MPI_T_pvar_start(session, all[index].handle);
    }
    MPI_T_pvar_read(session, all[index].handle, &now);
    unsigned long long since = now - all[index].last;
    all[index].last = now;
    return since;
}
