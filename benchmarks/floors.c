/* What this machine can do with no MPI in the way, in microseconds for one operation. Each line gives
 * the best of the designs that were tried for a case, and names it. It needs two cores and x86-64.
 *
 *     cc -O2 -mavx2 -mprfchw benchmarks/floors.c -o floors && ./floors [CASE...]
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <immintrin.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { KIB = 1024, MIB = KIB * KIB, RING = 512 * KIB, CROWD = 16, BATCHES = 9 };
typedef struct { _Alignas(128) atomic_long value; } Count;
static struct {
    Count arrived, filled[2], drained[2];
    _Alignas(4096) char rings[2][RING];
    struct { Count round; char bytes[KIB]; } boxes[2][CROWD][CROWD];
} *shared;
static int me, processes, connection;
static pid_t other;
static char *buffer; /* Private, and at one address in all processes. */
static long size;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec * 1e-3;
}

static void await(Count *count, long value) {
    while (atomic_load_explicit(&count->value, memory_order_acquire) < value)
        if (processes > 2) sched_yield();
}

static void post(Count *count, long value) { atomic_store_explicit(&count->value, value, memory_order_release); }

static void meet(void) {
    static long round;
    shared->arrived.value++;
    await(&shared->arrived, ++round * processes);
}

/* Ways to move 16 bytes out of every `spread` times as many. */
typedef void Copy(char *to, const char *from, long bytes);
#define WORD(at) (*(__m128i *)(at))
static int spread;
static void put(char *to, const char *from, long bytes) {
    if (spread == 1) memcpy(to, from, bytes);
    else for (long at = 0; at < bytes; at += 16) WORD(to + at) = WORD(from + 2 * at);
}
static void get(char *to, const char *from, long bytes) {
    if (spread == 1) memcpy(to, from, bytes);
    else for (long at = 0; at < bytes; at += 16) WORD(to + 2 * at) = WORD(from + at);
}
static void stream(char *to, const char *from, long bytes) {
    for (long line = 0; line < bytes; line += 64) {
        __builtin_prefetch(from + spread * line + KIB);
        for (long at = line; at < line + 64; at += 16) _mm_stream_si128(&WORD(to + at), WORD(from + spread * at));
    }
    _mm_sfence();
}

static void put_ahead(char *to, const char *from, long bytes) {
    for (long at = 0; at < bytes; at += 64)
        __builtin_prefetch(to + at + KIB, 1), __builtin_prefetch(from + at + KIB), memcpy(to + at, from + at, 64);
}
static void get_ahead(char *to, const char *from, long bytes) {
    for (long at = 0; at < KIB; at += 64) __builtin_prefetch(from + at);
    for (long at = 0; at < bytes; at += 64) {
        if (at + KIB < bytes) __builtin_prefetch(from + at + KIB);
        memcpy(to + at, from + at, 64);
    }
}

/* With `is_shared`, every message starts at the front of one ring that serves both ways. */
static void through_ring(int sends, Copy *in, Copy *out, int is_shared) {
    static long turns[2];
    long way = sends ? me : !me, piece = size <= 64 * KIB ? 8 * KIB : 32 * KIB, slots = RING / piece;
    for (long at = 0, *turn = &turns[way]; at < size; at += piece, ++*turn) {
        char *slot = is_shared ? shared->rings[0] + at % RING : shared->rings[way] + *turn % slots * piece;
        if (sends) await(&shared->drained[way], *turn - slots + 1), in(slot, buffer + spread * at, piece);
        else await(&shared->filled[way], *turn + 1), out(buffer + spread * at, slot, piece);
        post(sends ? &shared->filled[way] : &shared->drained[way], *turn + 1);
    }
}
static void plain_ring(int sends) { through_ring(sends, put, get, 0); }
static void shared_ring(int sends) { through_ring(sends, put, get, 1); }
static void streamed_in(int sends) { through_ring(sends, stream, get, 0); }
static void shared_ahead(int sends) { through_ring(sends, put_ahead, get_ahead, 1); }
static void streamed_ahead(int sends) { through_ring(sends, stream, get_ahead, 0); }
static void streamed_out(int sends) { through_ring(sends, put_ahead, stream, 0); }
static void streamed_twice(int sends) { through_ring(sends, stream, stream, 0); }

static void halves(int sends) {
    struct iovec half = {buffer + me * size / 2, size / 2};
    if ((sends ? process_vm_writev : process_vm_readv)(other, &half, 1, &half, 1, 0) != size / 2) perror("copy"), exit(1);
    meet();
}

/* One word crosses, in a line that serves both ways or in one for each. */
static void word_hop(int sends, Count *mine, Count *theirs, long hop) { sends ? post(mine, hop) : await(theirs, hop); }
static void one_line(int sends) { static long hop; word_hop(sends, shared->drained, shared->drained, ++hop); }
static void two_lines(int sends) { static long hop; word_hop(sends, shared->filled + me, shared->filled + !me, ++hop); }

static void socket_hop(int sends) {
    for (long at = 0, moved; at < size; at += moved > 0 ? moved : 0)
        moved = sends ? send(connection, buffer + at, size - at, MSG_DONTWAIT) : recv(connection, buffer + at, size - at, MSG_DONTWAIT);
}

static void add(char *to, const char *own, const char *other, long bytes) {
    for (long at = 0; at < bytes; at += 32)
        *(__m256d *)(to + at) = *(const __m256d *)(own + at) + *(const __m256d *)(other + at);
}
/* Both give 64 KiB and take as much, each writing where it has just read. With `own`, what is taken is added to that. */
static void swap(const char *given, char *taken, const char *own) {
    static long round;
    enum { PIECE = 32 * KIB };
    char *out = shared->rings[(++round + me) % 2] + KIB, *in = shared->rings[(round + !me) % 2] + KIB;
    for (long at = 0; at < 2 * PIECE; at += PIECE)
        memcpy(out + at, given + at, PIECE), post(&shared->filled[me], 2 * round + at / PIECE);
    for (long at = 0; at < 2 * PIECE; at += PIECE) {
        await(&shared->filled[!me], 2 * round + at / PIECE);
        own ? add(taken + at, own + at, in + at, PIECE) : (void)memcpy(taken + at, in + at, PIECE);
    }
}
static void pull(char *to, char *from, long bytes) {
    if (process_vm_readv(other, &(struct iovec){to, bytes}, 1, &(struct iovec){from, bytes}, 1, 0) != bytes) perror("copy"), exit(1);
}

/* The collectives write their input first, as a program would. The output follows it in the buffer. */
static void blocks(int is_pulled) {
    char *output = buffer + 2 * size;
    memset(buffer, 1, 2 * size);
    if (is_pulled) meet(), pull(output + !me * size, buffer + me * size, size), meet();
    else swap(buffer + !me * size, output + !me * size, NULL);
    memcpy(output + me * size, buffer + me * size, size);
}
static void swapped_blocks(int unused) { blocks(0); }
static void pulled_blocks(int unused) { blocks(1); }

static void sum(int is_pulled) {
    char *output = buffer + size;
    long half = size / 2, mine = me * half, theirs = !me * half;
    for (long at = 0; at < size; at += 64) *(volatile double *)(buffer + at) = me;
    if (is_pulled) {
        meet(), pull(output + mine, buffer + mine, half), add(output + mine, buffer + mine, output + mine, half);
        meet(), pull(output + theirs, output + theirs, half), meet();
    }
    for (long at = 0; at < half && !is_pulled; at += 64 * KIB) {
        swap(buffer + theirs + at, output + mine + at, buffer + mine + at);
        swap(output + mine + at, output + theirs + at, NULL);
    }
}
static void swapped_sum(int unused) { sum(0); }
static void pulled_sum(int unused) { sum(1); }

static void all_to_all(int parity) {
    static long round;
    parity = ++round % 2;
    memset(buffer, round, CROWD * KIB);
    for (int step = 1, to; to = (me + step) % CROWD, step < CROWD; step++) {
        memcpy(shared->boxes[parity][to][me].bytes, buffer + to * KIB, KIB);
        post(&shared->boxes[parity][to][me].round, round);
    }
    for (int step = 1, from; from = (me + CROWD - step) % CROWD, step < CROWD; step++) {
        await(&shared->boxes[parity][me][from].round, round);
        memcpy(buffer + (CROWD + from) * KIB, shared->boxes[parity][me][from].bytes, KIB);
    }
}

typedef struct { const char *name; void (*step)(int sends); } Design;
#define DESIGN(step) {#step, step}
static const Design copies[] = {DESIGN(halves), DESIGN(shared_ring), DESIGN(shared_ahead), DESIGN(streamed_ahead), DESIGN(streamed_out), DESIGN(streamed_twice), {}},
    words[] = {DESIGN(one_line), DESIGN(two_lines), {}},
    packs[] = {DESIGN(plain_ring), DESIGN(shared_ring), DESIGN(streamed_in), {}},
    sockets[] = {DESIGN(socket_hop), {}}, exchanges[] = {DESIGN(all_to_all), {}},
    pairs[] = {DESIGN(swapped_blocks), DESIGN(pulled_blocks), {}}, sums[] = {DESIGN(swapped_sum), DESIGN(pulled_sum), {}};
static const struct Case { const char *name; const Design *designs; long size; int spread, processes, steps; } cases[] = {
    {"pingpong-8", words, 8, 1, 2, 20000},
    {"pingpong-32k", copies, 32 * KIB, 1, 2, 1000}, {"pingpong-512k", copies, 512 * KIB, 1, 2, 100},
    {"pingpong-4m", copies, 4 * MIB, 1, 2, 10}, {"pingpong-64m", copies, 64 * MIB, 1, 2, 2},
    {"strided-512k", packs, 512 * KIB, 2, 2, 100}, {"tcp:pingpong-8", sockets, 8, 1, 2, 2000},
    {"tcp:pingpong-4m", sockets, 4 * MIB, 1, 2, 10}, {"allreduce-1m", sums, MIB, 1, 2, 50},
    {"alltoall-64k", pairs, 64 * KIB, 1, 2, 500}, {"alltoall-1k-16-ranks", exchanges, KIB, 1, CROWD, 100}, {}};

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static double median_time(const Design *design, int steps) {
    double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        meet();
        double start = now();
        for (int step = 0; step < steps; step++) design->step(step % 2 == me);
        meet();
        times[batch] = (now() - start) / steps;
    }
    qsort(times, BATCHES, sizeof *times, ascending);
    return times[BATCHES / 2];
}

/* Becomes the case's processes, on two cores. The first two are connected. */
static void start(const struct Case *it) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, length) || listen(listener, 1)) perror("listen"), exit(1);
    getsockname(listener, (void *)&address, &length);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    size = it->size, spread = it->spread, processes = it->processes, buffer = aligned_alloc(4096, spread * size + MIB);
    for (int child = 1; child < processes && me == 0; child++)
        if ((other = fork()) == 0) me = child, other = getppid();
    if (me == 0) connection = accept(listener, NULL, NULL);
    if (me == 1 && connect(connection = socket(AF_INET, SOCK_STREAM, 0), (void *)&address, length)) perror("connect"), exit(1);
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(me % 2, &core);
    sched_setaffinity(0, sizeof core, &core);
    memset(buffer, 1, spread * size + MIB);
}

int main(int argc, char **argv) {
    for (const struct Case *it = cases; it->name; it++) {
        int is_wanted = argc == 1, status;
        for (int word = 1; word < argc; word++) is_wanted |= !strcmp(argv[word], it->name);
        if (!is_wanted) continue;
        if (fork()) {
            if (wait(&status) < 0 || status) return 1;
            continue;
        }
        start(it);
        const char *best = NULL;
        double least = 1e30;
        for (const Design *design = it->designs; design->name; design++) {
            double time = median_time(design, it->steps);
            if (time < least) least = time, best = design->name;
        }
        if (me == 0) printf("%s %.3f %s\n", it->name, least, best);
        while (wait(NULL) > 0) {}
        return 0;
    }
}
