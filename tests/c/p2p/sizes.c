/* Every protocol, on each side of its limits, in every mode and order of arrival. */
// test: ranks=1,2,7 abi=both
// test: ranks=2 env=CAMPION_SINGLE_COPY=0
// test: ranks=2,3 env=CAMPION_UNEXPECTED_BUDGET=1
// test: ranks=2 env=CAMPION_PROGRESS_THREAD=1
// test: ranks=2 networks=tcp,strict
#include "pattern.h"

static const int sizes[] = {0, 1, 16, 17, 500, 4096, 4097, 16384, 16385, 65536, 65537, 300000, 1048577, 2500000};
enum { RECEIVE_FIRST, SEND_FIRST, PROBED, MATCHED, BLOCKING, WAYS };

static void exchange(int size, int way, int synchronous, int room) {
    int to = (rank + 1) % ranks, from = (rank + ranks - 1) % ranks, tag = way, code = MPI_SUCCESS;
    unsigned char *out = filled(size, rank), *in = filled(room, 99);
    MPI_Request send = MPI_REQUEST_NULL, receive;
    MPI_Message message;
    MPI_Status status;
    int blocks = way == BLOCKING && ranks > 1;
    if (way == RECEIVE_FIRST) MPI_Irecv(in, room, MPI_BYTE, from, tag, WORLD, &receive), MPI_Barrier(WORLD);
    if (!blocks) (synchronous ? MPI_Issend : MPI_Isend)(out, size, MPI_BYTE, to, tag, WORLD, &send);
    else if (rank == 0) (synchronous ? MPI_Ssend : MPI_Send)(out, size, MPI_BYTE, to, tag, WORLD);
    if (way == SEND_FIRST) MPI_Barrier(WORLD);
    if (way == PROBED) MPI_Probe(MPI_ANY_SOURCE, tag, WORLD, &status);
    if (way == MATCHED) MPI_Mprobe(from, MPI_ANY_TAG, WORLD, &message, &status);
    if (way == PROBED || way == MATCHED) CHECK_EQ(count_of(&status, MPI_BYTE), size);

    if (way == RECEIVE_FIRST) code = MPI_Wait(&receive, &status);
    else if (way == MATCHED) code = MPI_Mrecv(in, room, MPI_BYTE, &message, &status);
    else code = MPI_Recv(in, room, MPI_BYTE, from, tag, WORLD, &status);
    if (blocks && rank != 0) (synchronous ? MPI_Ssend : MPI_Send)(out, size, MPI_BYTE, to, tag, WORLD);
    CHECK_EQ(MPI_Wait(&send, MPI_STATUS_IGNORE), MPI_SUCCESS);

    if (room < size) CHECK_ERROR(code, MPI_ERR_TRUNCATE, "truncated");
    else CHECK_EQ(code, MPI_SUCCESS);
    int taken = room < size ? room : size;
    CHECK(status.MPI_SOURCE == from && status.MPI_TAG == tag && count_of(&status, MPI_BYTE) == taken);
    check_filled(in, taken, from);
    CHECK_EQ(in[taken], byte_at(taken, 99));
    free(out), free(in);
}

/* Blocks with gaps on one side or both: few enough for single copy, or too many. */
static void scattered(int blocks, int block, int sender_has_gaps, int receiver_has_gaps) {
    int size = blocks * block, to = (rank + 1) % ranks, from = (rank + ranks - 1) % ranks;
    MPI_Datatype types[2];
    MPI_Type_contiguous(size, MPI_BYTE, &types[0]);
    MPI_Type_vector(blocks, block, 2 * block, MPI_BYTE, &types[1]);
    MPI_Type_commit(&types[0]), MPI_Type_commit(&types[1]);
    unsigned char *out = filled(2 * size, rank), *in = filled(2 * size, 99);
    MPI_Sendrecv(out, 1, types[sender_has_gaps], to, 0, in, 1, types[receiver_has_gaps], from, 0, WORLD, MPI_STATUS_IGNORE);
    for (int packed = 0; packed < size; packed++) {
        int spread = packed + packed / block * block;
        CHECK_EQ(in[receiver_has_gaps ? spread : packed], byte_at(sender_has_gaps ? spread : packed, from));
        if (receiver_has_gaps) CHECK_EQ(in[spread + block], byte_at(spread + block, 99));
    }
    MPI_Type_free(&types[0]), MPI_Type_free(&types[1]);
    free(out), free(in);
}

/* The error must not depend on whether the receive finds its message in a queue or in a ring. */
static void end_inside_an_element(void) {
    int out[3] = {0}, in[4];
    MPI_Datatype spread;
    MPI_Type_vector(2, 1, 2, MPI_INT, &spread), MPI_Type_commit(&spread);
    for (int round = 0; round < 200; round++) {
        MPI_Barrier(WORLD);
        if (rank == 1) MPI_Send(out, 3, MPI_BYTE, 0, 0, WORLD);
        if (rank != 0) continue;
        int source = round % 2 ? 1 : MPI_ANY_SOURCE;
        CHECK_ERROR(MPI_Recv(in, 1, spread, source, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TYPE, "inside an element");
    }
    MPI_Type_free(&spread);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int s = 0; s < LENGTH(sizes) - (ranks > 3 ? 2 : 0); s++)
        for (int way = 0; way < WAYS; way++) {
            exchange(sizes[s], way, 0, sizes[s] + 3);
            exchange(sizes[s], way, 1, sizes[s]);
            if (sizes[s] > 0 && sizes[s] < 1000000) exchange(sizes[s], way, s % 2, way % 2 ? sizes[s] / 2 : 0);
        }
    if (ranks > 1) end_inside_an_element();
    if (ranks == 2) exchange(9 << 20, RECEIVE_FIRST, 0, (9 << 20) + 3);
    for (int gaps = 1; gaps < 4; gaps++) {
        scattered(3, 100001, gaps & 1, gaps >> 1);
        scattered(9000, 13, gaps & 1, gaps >> 1);
        scattered(500, 13, gaps & 1, gaps >> 1);
    }
    MPI_Finalize();
}
