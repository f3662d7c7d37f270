/* On a fabric, the counters show that puts and gets go by RDMA, and accumulates on integers by its atomics if those
 * are on. They stay atomic and in order, whether they come from the owner, its host or another. */
// test: ranks=3 networks=ofi,strict args=atomics env=CAMPION_OFI_ATOMICS=on
// test: ranks=3 networks=ofi args=server
// test: ranks=4 networks=none args=atomics flags="-launcher fork -hosts a:2,b:2" env=CAMPION_OFI_ATOMICS=on env=CAMPION_OFI_PROVIDER=tcp;ofi_rxm env=CAMPION_TCP_INTERFACES=lo env=FI_OFI_RXM_MSG_RX_SIZE=32
#include "counters.h"
#include <stddef.h>
#include <stdint.h>

enum { LARGE = 600000, ROUNDS = 20, ROW = 2000 };

static struct {
    int64_t tickets, product, mutex, guarded;
    int32_t row[ROW], last[8];
    char crooked[1 + sizeof(int64_t)], bytes[LARGE];
} part = {.product = 1};
#define AT(field) offsetof(__typeof__(part), field)

static int rank, ranks;
static MPI_Win window;

static void puts_and_gets(void) {
    static char out[LARGE], in[LARGE];
    int target = (rank + 2) % ranks;
    for (int len = 6; len <= LARGE; len *= 10) {
        for (int at = 0; at < len; at++) out[at] = rank + len + at + at / 251;
        MPI_Put(out, len, MPI_CHAR, target, AT(bytes), len, MPI_CHAR, window);
        MPI_Win_flush(target, window);
        counted("network_staged_bytes");
        MPI_Request request;
        MPI_Rget(in, len, MPI_CHAR, target, AT(bytes), len, MPI_CHAR, window, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(memcmp(in, out, len) == 0);
        CHECK_EQ(counted("rdma_put_bytes"), len);
        CHECK_EQ(counted("rdma_get_bytes"), len);
        /* This rank may have answered another's first request meanwhile. */
        CHECK(counted("network_staged_bytes") < 500);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(window);
    for (int at = 0; at < LARGE; at++) CHECK_EQ(part.bytes[at], (char)((rank + ranks - 2) % ranks + LARGE + at + at / 251));
}

static int64_t fetch(int64_t value, MPI_Aint where, MPI_Op op) {
    int64_t old;
    MPI_Fetch_and_op(&value, &old, MPI_INT64_T, 0, where, op, window);
    MPI_Win_flush(0, window);
    return old;
}

static void accumulates(int has_atomics) {
    static int32_t ones[ROW];
    int64_t sum = 0, free = 0, mine = rank + 1, holder, power = 1;
    for (int round = 0; round < ROUNDS; round++) sum += fetch(1, AT(tickets), MPI_SUM);
    CHECK_EQ(counted("fabric_atomics"), has_atomics ? ROUNDS : 0);
    for (int round = 0; round < 5; round++) {
        fetch(3, AT(product), MPI_PROD), fetch(1, AT(crooked) + 1, MPI_SUM);
        do MPI_Compare_and_swap(&mine, &free, &holder, MPI_INT64_T, 0, AT(mutex), window), MPI_Win_flush(0, window);
        while (holder != free);
        fetch(fetch(0, AT(guarded), MPI_NO_OP) + 1, AT(guarded), MPI_REPLACE);
        CHECK_EQ(fetch(free, AT(mutex), MPI_REPLACE), mine);
    }
    for (int at = 0; at < ROW; at++) ones[at] = 1;
    MPI_Accumulate(ones, ROW, MPI_INT32_T, 0, AT(row), ROW, MPI_INT32_T, MPI_SUM, window);

    /* With no flush between them, each still finds the one before. */
    int32_t values[ROUNDS], found[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        values[round] = round + 1;
        MPI_Fetch_and_op(values + round, found + round, MPI_INT32_T, 0, AT(last[rank]), MPI_REPLACE, window);
    }
    MPI_Win_flush(0, window);
    for (int round = 0; round < ROUNDS; round++) CHECK_EQ(found[round], round);

    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(sum, ranks * ROUNDS * (ranks * ROUNDS - 1) / 2);
    for (int factor = 0; factor < 5 * ranks; factor++) power *= 3;
    CHECK_EQ(fetch(0, AT(product), MPI_NO_OP), power);
    CHECK_EQ(fetch(0, AT(crooked) + 1, MPI_NO_OP), 5 * ranks);
    CHECK_EQ(fetch(0, AT(guarded), MPI_NO_OP), 5 * ranks);
    for (int at = 0; rank == 0 && at < ROW; at++) CHECK_EQ(part.row[at], ranks);
}

/* Rank 0 finalizes while the others keep writing to it. They get an error, and still talk to each other. */
static void departure(void) {
    static char out[LARGE];
    MPI_Comm rest;
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &rest);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    if (rank == 0) {
        MPI_Finalize();
        return;
    }
    int error;
    while (!(error = MPI_Put(out, LARGE, MPI_CHAR, 0, AT(bytes), LARGE, MPI_CHAR, window)))
        if ((error = MPI_Win_flush(0, window))) break;
    CHECK_ERROR(error, MPIX_ERR_PROC_FINALIZED, "rank 0");
    MPI_Barrier(rest);
    MPI_Finalize();
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Win_create(&part, sizeof part, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    counted("rdma_put_bytes"), counted("rdma_get_bytes"), counted("fabric_atomics");
    MPI_Win_lock_all(0, window);
    puts_and_gets();
    accumulates(strcmp(argv[1], "atomics") == 0);
    departure();
}
