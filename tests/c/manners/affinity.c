// The library never sets the affinity of any thread.
// test: ranks=alone,2,5
// test: ranks=2 flags="--bind-to none" networks=none,tcp,ofi
#define _GNU_SOURCE
#include "refusal.h"
#include <dlfcn.h>
#include <sched.h>
#include <signal.h>

static volatile sig_atomic_t calls;

static void count_call(int signal) { calls++; }

int main(void) {
    enum { COUNT = 1 << 18 };
    static int data[COUNT];
    // All ranks start on one processor, which is when moving them would be most tempting.
    cpu_set_t usable, first;
    int cpu = 0, level;
    CHECK_EQ(sched_getaffinity(0, sizeof usable, &usable), 0);
    while (!CPU_ISSET(cpu, &usable)) cpu++;
    CPU_ZERO(&first);
    CPU_SET(cpu, &first);
    CHECK_EQ(sched_setaffinity(0, sizeof first, &first), 0);
    CHECK_EQ(sched_setaffinity(0, sizeof usable, &usable), 0);
    // PSM's library, which libfabric may need, visits one core as it is loaded and then goes back.
    const char *transport = getenv("CAMPION_TRANSPORT");
    if (transport && !strcmp(transport, "ofi")) CHECK(dlopen("libfabric.so.1", RTLD_NOW));
    CHECK_EQ(sched_getaffinity(0, sizeof first, &first), 0);
    CHECK(CPU_EQUAL(&first, &usable));
    // In a thread that blocks signals, such as the helper, the call ends the process.
    signal(SIGSYS, count_call);
    refuse_call(SYS_sched_setaffinity, SECCOMP_RET_TRAP);

    MPI_Request request;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Iallreduce(MPI_IN_PLACE, data, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int round = 0; round < 1000; round++) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    CHECK_EQ(calls, 0);
    sched_setaffinity(0, sizeof usable, &usable);
    CHECK_EQ(calls, 1);
}
