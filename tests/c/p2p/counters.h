/* The tool interface's performance variables, by name. */
#ifndef COUNTERS_H
#define COUNTERS_H

#include "check.h"

typedef struct {
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
} Variable;

static inline Variable variable(const char *name, int class) {
    Variable it;
    int index, ignored;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &ignored);
    MPI_T_pvar_session_create(&it.session);
    CHECK_EQ(MPI_T_pvar_get_index(name, class, &index), MPI_SUCCESS);
    MPI_T_pvar_handle_alloc(it.session, index, NULL, &it.handle, &ignored);
    MPI_T_pvar_start(it.session, MPI_T_PVAR_ALL_HANDLES);
    return it;
}

static inline unsigned long long reading(Variable it) {
    unsigned long long value;
    CHECK_EQ(MPI_T_pvar_read(it.session, it.handle, &value), MPI_SUCCESS);
    return value;
}

#endif
