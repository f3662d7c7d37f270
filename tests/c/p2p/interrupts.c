/* An interrupt stops a server thread whatever it is doing, and loses no message. */
// test: ranks=2 abi=both cflags=-pthread
#include "pattern.h"
#include <pthread.h>
#include <unistd.h>

enum { ROUNDS = 100, QUESTIONS = 20 };
static int stop, served, raises_itself;

static void *serve(void *unused) {
    for (int question, stopped, cancelled;; served++) {
        MPI_Status status;
        MPIX_Recv_until(&question, 1, MPI_INT, 1, 0, WORLD, stop, &stopped, &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK_EQ(cancelled, stopped);
        if (stopped) return NULL;
        CHECK(question == served && status.MPI_SOURCE == 1);
        if (raises_itself) MPIX_Interrupt_raise(stop);
    }
}

static void stop_a_server(int after) {
    pthread_t thread;
    int raised;
    MPIX_Interrupt_create(&stop);
    CHECK(!MPIX_Interrupt_is_raised(stop, &raised) && !raised);
    pthread_create(&thread, NULL, serve, NULL);
    if (!raises_itself) usleep(after), MPIX_Interrupt_raise(stop);
    pthread_join(thread, NULL);
    CHECK(!MPIX_Interrupt_is_raised(stop, &raised) && raised);
    MPIX_Interrupt_free(&stop);
}

int main(void) {
    int question, stopped;
    start(MPI_THREAD_MULTIPLE);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Barrier(WORLD);
        for (int i = 0; rank == 1 && i < QUESTIONS; i++) MPI_Send(&i, 1, MPI_INT, 0, 0, WORLD);
        if (rank == 1) continue;
        served = 0, raises_itself = round == 0;
        stop_a_server(round % 10 * 20);
        if (raises_itself) CHECK_EQ(served, 1);
        for (; served < QUESTIONS; served++) {
            MPI_Recv(&question, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(question, served);
        }
    }
    if (rank == 1) return MPI_Finalize();

    /* The client's departure is no fatal error while its server can still be interrupted. */
    stop_a_server(300000);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPIX_Interrupt_raise(stop), MPI_ERR_ARG, "interrupt is 0");
    MPIX_Interrupt_create(&stop);
    CHECK_ERROR(MPIX_Recv_until(NULL, 0, MPI_INT, 1, 0, WORLD, stop, &stopped, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FINALIZED, "rank 1");
    CHECK(!MPIX_Recv_until_c(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, stop, &stopped, MPI_STATUS_IGNORE) && !stopped);
    MPI_Finalize();
}
