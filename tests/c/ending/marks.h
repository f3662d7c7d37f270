/* Empty files, by which processes show each other how far they have come without MPI. */
#include "../check.h"
#include <fcntl.h>
#include <unistd.h>

static inline const char *mark_name(const char *word, int number) {
    static char name[64];
    snprintf(name, sizeof name, "%s.%d", word, number);
    return name;
}

static inline void mark(const char *word, int number) { close(creat(mark_name(word, number), 0600)); }

static inline int is_marked(const char *word, int number) { return !access(mark_name(word, number), F_OK); }

static inline void await_mark(const char *word, int number) {
    while (!is_marked(word, number)) usleep(2000);
}

/* Gives a process that fails to wait the time to show it. */
static inline void dawdle(void) { usleep(300000); }
