/* A collective's step that keeps the helper thread busy for long is no deadlock. Here a page takes 2 s to come in. */
// test: ranks=3 networks=none
#define _GNU_SOURCE
#include "check.h"
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE getpagesize()
enum { COUNT = 1024 };
static int faults, input[COUNT] = {1}, *result;
static _Atomic int is_touched;

static void *bring_page(void *unused) {
    struct uffd_msg fault;
    CHECK(read(faults, &fault, sizeof fault) > 0);
    is_touched = 1, sleep(2);
    CHECK(!ioctl(faults, UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){{(long)result, PAGE}}));
    return NULL;
}

int main(void) {
    int rank, provided;
    pthread_t pager;
    MPI_Request request;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided), MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    result = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (rank == 1) {
        CHECK((faults = syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY)) >= 0);
        CHECK(!ioctl(faults, UFFDIO_API, &(struct uffdio_api){UFFD_API}));
        CHECK(!ioctl(faults, UFFDIO_REGISTER, &(struct uffdio_register){{(long)result, PAGE}, UFFDIO_REGISTER_MODE_MISSING}));
        pthread_create(&pager, NULL, bring_page, NULL);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) usleep(100000);
    MPI_Iscan(input, result, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    while (rank == 1 && !is_touched) usleep(1000);
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 2) MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    CHECK_EQ(result[0], rank + 1);
    MPI_Finalize();
}
