/* A message goes the way that `campion info` says, at both ends of each range, and only that way's counter moves.
 * An argument names the one way that all must go. */
// test: flags="--bind-to none" ranks=2,3 networks=none expect="inline ran" expect="buffered ran" expect="direct ran"
// test: flags="--bind-to none" networks=none env=CAMPION_SINGLE_COPY=0 expect="pipelined ran"
// test: networks=tcp,ofi expect="buffered ran" expect="direct ran"
// test: args=inline env=CAMPION_WAY=inline networks=none
// test: args=buffered env=CAMPION_WAY=buffered networks=none,tcp,ofi
// test: args=pipelined env=CAMPION_WAY=pipelined networks=none,tcp,ofi
// test: args=direct env=CAMPION_WAY=direct networks=none,tcp,ofi
#include "pattern.h"
#include "counters.h"

enum { WAYS = 4, LONGEST = 17 << 20 };
static const char *const names[WAYS] = {"inline", "buffered", "pipelined", "direct"};
static Variable counters[WAYS];
static unsigned char *source, *in;

static void expect_way(const char *way, int len, int is_blocking) {
    unsigned long long before[WAYS];
    MPI_Request request;
    if (rank == 1) {
        MPI_Recv(memset(in, 0, len), len, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(!memcmp(in, source, len));
    }
    if (rank != 0) return;
    for (int k = 0; k < WAYS; k++) before[k] = reading(counters[k]);
    if (is_blocking) MPI_Send(source, len, MPI_BYTE, 1, 0, WORLD);
    else MPI_Isend(source, len, MPI_BYTE, 1, 0, WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int k = 0; k < WAYS; k++)
        if (reading(counters[k]) - before[k] != !strcmp(way, names[k]))
            FAIL("%d bytes should go %s, but messages_%s rose by %llu", len, way, names[k], reading(counters[k]) - before[k]);
    printf("%s ran\n", way);
}

/* This job's row of the table. A rank that is not bound sees all the cores that the job has. */
static void read_row(char *row) {
    const char *network = getenv("CAMPION_TRANSPORT");
    FILE *info = popen("campion info", "r");
    char line[1000];
    for (int cores = 0, is_table = 0; fgets(line, sizeof line, info);) {
        sscanf(line, "host %*s %d usable core", &cores);
        const char *label = network ? network : ranks > cores ? "oversubscribed" : "one host";
        if (is_table && !strncmp(line + 2, label, strlen(label))) strcpy(row, line + 2 + strlen(label));
        is_table = (is_table && line[0] == ' ') || !strcmp(line, "Ways of a message\n");
    }
    CHECK_EQ(pclose(info), 0);
}

int main(int argc, char **argv) {
    char row[1000] = "", name[40], word[10];
    start(MPI_THREAD_SINGLE);
    source = filled(LONGEST, 0), in = malloc(LONGEST);
    for (int k = 0; k < WAYS; k++) sprintf(name, "messages_%s", names[k]), counters[k] = variable(name, MPI_T_PVAR_CLASS_COUNTER);
    if (rank == 0) read_row(row);
    MPI_Bcast(row, sizeof row, MPI_CHAR, 0, WORLD);
    int first = 1, last = 0;
    for (char *range = strtok(row, ","); range; range = strtok(NULL, ",")) {
        if (sscanf(range, "%s %s %d B", name, word, &last) != 3) continue;
        if (!strcmp(word, "from")) last = LONGEST;
        CHECK(first <= last && last <= LONGEST && (argc == 1 || !strcmp(name, argv[1])));
        int lengths[] = {first, first + (last - first) / 1000, last};
        for (int k = 0; k < LENGTH(lengths); k++) {
            expect_way(name, lengths[k], 1);
            expect_way(strstr(range, "if both ranks wait") ? "direct" : name, lengths[k], 0);
        }
        first = last + 1;
    }
    CHECK_EQ(last, LONGEST);
    MPI_Finalize();
}
