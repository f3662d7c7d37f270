/* Shows where ranks and the pages of their shared memory lie, and checks it. Rank 0 fills each lane's memory and
 * a window for all ranks, so first touch would put everything on its node. It tells most on several NUMA nodes. */
// test: ranks=2,8 args=spread networks=none
// test: ranks=6 flags="--map-by socket" networks=none
// test: ranks=2 args=refused networks=none reject=campion
#define _GNU_SOURCE
#include "refusal.h"
#include <errno.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <unistd.h>

enum { MOST_RANKS = 64, MOST_LANES = 16, PART = 256 << 10, SEVERAL = -1 };

static int rank, ranks, nodes[MOST_RANKS];
static long page;
static cpu_set_t masks[MOST_RANKS];

static int node_of_cpu(int cpu) {
    for (int node = 0; node < 64; node++) {
        char path[64];
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/node%d", cpu, node);
        if (!access(path, F_OK)) return node;
    }
    return 0;
}

static int node_of_mask(cpu_set_t *mask) {
    int node = SEVERAL;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, mask)) continue;
        if (node != SEVERAL && node != node_of_cpu(cpu)) return SEVERAL;
        node = node_of_cpu(cpu);
    }
    return node;
}

/* Ranks that fit have processors of their own, use all that the launcher has, and go from node to node. */
static void check_spread(void) {
    cpu_set_t usable, used;
    int shares = 0, nodes_seen[64] = {0};
    CHECK_EQ(sched_getaffinity(getppid(), sizeof usable, &usable), 0);
    CPU_ZERO(&used);
    for (int other = 0; other < ranks; other++) {
        CPU_OR(&used, &used, &masks[other]);
        shares += CPU_COUNT(&masks[other]);
        if (nodes[other] != SEVERAL && (other == 0 || nodes[other] != nodes[other - 1]))
            CHECK(!nodes_seen[nodes[other]]++);
    }
    CHECK(CPU_EQUAL(&used, &usable));
    // They are all unbound if they outnumber the processors, or a container's quota.
    CHECK(shares == CPU_COUNT(&usable) || shares == ranks * CPU_COUNT(&usable));
}

/* Reading makes a page of shared memory, if nobody has yet. */
static void touch(volatile char *start, size_t len) {
    for (size_t at = 0; at < len; at += page) (void)start[at];
}

/* Says how many of the pages are on this rank's node, which must be all unless that was `refused`. */
static void check_pages(const char *what, char *start, size_t len, int refused) {
    long near = 0, pages = 0;
    for (size_t at = 0; at < len; at += page, pages++) {
        int node;
        if (syscall(SYS_get_mempolicy, &node, NULL, 0L, start + at, (long)(MPOL_F_NODE | MPOL_F_ADDR))) {
            CHECK(errno == ENOSYS || errno == EPERM);
            printf("rank %d, %s: the kernel does not say where pages lie\n", rank, what);
            return;
        }
        near += node == nodes[rank];
    }
    if (nodes[rank] == SEVERAL) return;
    printf("rank %d, %s: %ld of %ld pages on node %d\n", rank, what, near, pages, nodes[rank]);
    CHECK(pages > 0 && (refused || near == pages));
}

/* Each lane maps one run of the segment, in equal regions by rank. A policy splits a mapping into several. */
static int find_lanes(char **starts, size_t *lens) {
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];
    size_t start, end, offset, offsets[MOST_LANES];
    int lanes = 0;
    while (fgets(line, sizeof line, maps)) {
        if (!strstr(line, "campion-segment") || sscanf(line, "%zx-%zx %*s %zx", &start, &end, &offset) != 3) continue;
        if (lanes == 0 || offset != offsets[lanes - 1] + lens[lanes - 1]) {
            CHECK(lanes < MOST_LANES);
            starts[lanes] = (char *)start, offsets[lanes] = offset, lens[lanes++] = 0;
        }
        lens[lanes - 1] += end - start;
    }
    fclose(maps);
    return lanes;
}

static void check_lanes(int refused) {
    char *starts[MOST_LANES];
    size_t lens[MOST_LANES];
    MPI_Comm second;
    MPI_Comm_dup(MPI_COMM_WORLD, &second);
    MPI_Barrier(second);
    int lanes = find_lanes(starts, lens);
    CHECK_EQ(lanes, 2);
    for (int lane = 0; lane < lanes && rank == 0; lane++) touch(starts[lane], lens[lane]);
    MPI_Barrier(second);
    for (int lane = 0; lane < lanes; lane++)
        check_pages("a lane's buffers", starts[lane] + rank * (lens[lane] / ranks), lens[lane] / ranks, refused);
    MPI_Comm_free(&second);
}

static void check_window(int is_shared, int refused) {
    static char zeros[PART];
    char *part;
    MPI_Win window;
    (is_shared ? MPI_Win_allocate_shared : MPI_Win_allocate)(PART, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &part, &window);
    MPI_Win_fence(0, window);
    for (int other = 0; other < ranks && rank == 0; other++) MPI_Put(zeros, PART, MPI_BYTE, other, 0, PART, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    // The first page may be the neighbour's too.
    check_pages(is_shared ? "a shared window" : "an allocated window", part + page, PART - page, refused);
    MPI_Win_free(&window);
}

int main(int argc, char **argv) {
    int level, refused = argc > 1 && !strcmp(argv[1], "refused");
    if (refused) refuse_call(SYS_mbind, SECCOMP_RET_ERRNO | EPERM);
    page = sysconf(_SC_PAGESIZE);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    CHECK(ranks <= MOST_RANKS);
    CHECK_EQ(sched_getaffinity(0, sizeof *masks, &masks[rank]), 0);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, masks, sizeof *masks, MPI_BYTE, MPI_COMM_WORLD);
    for (int other = 0; other < ranks; other++) nodes[other] = node_of_mask(&masks[other]);

    printf("rank %d runs on processors", rank);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &masks[rank])) printf(" %d", cpu);
    printf(nodes[rank] == SEVERAL ? " of several nodes\n" : " of node %d\n", nodes[rank]);
    if (argc > 1 && !strcmp(argv[1], "spread")) check_spread();
    check_lanes(refused);
    check_window(0, refused);
    check_window(1, refused);
    return MPI_Finalize();
}
