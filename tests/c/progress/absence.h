/* How a rank stays out of MPI until another has got somewhere, and what threads it has meanwhile. */
#ifndef ABSENCE_H
#define ABSENCE_H

#include "../p2p/pattern.h"
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

static inline void signal_file(const char *name) { close(creat(name, 0600)); }
static inline void await_file(const char *name) { while (unlink(name)) usleep(500); }

/* The helper thread's id, or 0. A new thread takes a moment to name itself. */
static inline int helper_thread(void) {
    glob_t tasks;
    int id = 0;
    CHECK_EQ(glob("/proc/self/task/*/comm", 0, NULL, &tasks), 0);
    for (size_t k = 0; k < tasks.gl_pathc; k++) {
        char name[32] = "";
        FILE *file = fopen(tasks.gl_pathv[k], "r");
        if (file && fgets(name, sizeof name, file) && !strcmp(name, "campion-helper\n")) {
            CHECK_EQ(id, 0);
            sscanf(tasks.gl_pathv[k], "/proc/self/task/%d", &id);
        }
        if (file) fclose(file);
    }
    globfree(&tasks);
    return id;
}

#endif
