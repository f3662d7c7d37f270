/* What this process uses. The tests in this folder take their size as an argument: `make test` runs
 * them small, and `scripts/load` at full size. */
#include "../p2p/pattern.h"
#include <dirent.h>
#include <sys/resource.h>
#include <unistd.h>

/* A line of /proc/self/status, such as VmHWM, in KiB. */
static inline long kib_of(const char *field) {
    char line[256];
    long value = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, field, strlen(field))) value = atol(line + strlen(field) + 1);
    fclose(status);
    CHECK(value >= 0);
    return value;
}

static inline int descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static inline double cpu_seconds(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_utime.tv_sec + usage.ru_stime.tv_sec + (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
}
