/* Steps of point-to-point messages. Ranks work in pairs, on a ring, or all with rank 0. */
#include "steps.h"
#include <pthread.h>

#define WORD MPI_UINT64_T
#define PARTNER (rank ^ 1)
enum { STREAM = 32, FIELDS = 4, THREADS = 2, UNUSED_TAG = 99 };
static Word *out, *in;

void open_messages(void) {
    /* Only short messages come in streams. */
    long parts = words <= 8192 ? STREAM : FIELDS;
    out = allocate(parts * words), in = allocate(parts * words);
}

static void round_trips(MPI_Comm comm, Word *mine, Word *theirs, long first, long end) {
    for (long step = first; step < end; step++)
        for (int sender = 0; sender < 2; sender++)
            if (rank % 2 == sender) {
                produce(mine, words, stamp(step, rank, 0));
                MPI_Send(mine, words, WORD, PARTNER, 0, comm);
            } else {
                MPI_Recv(theirs, words, WORD, PARTNER, 0, comm, MPI_STATUS_IGNORE);
                consume(theirs, words, stamp(step, PARTNER, 0));
            }
}

/* A task goes to a worker, and a result as long comes back. */
void task(long first, long end) { round_trips(WORLD, out, in, first, end); }

/* Each rank swaps an edge with both of its neighbours. */
void halo(long first, long end) {
    int neighbours[] = {left, right};
    for (long step = first; step < end; step++) {
        MPI_Request requests[4];
        for (int side = 0; side < 2; side++) MPI_Irecv(in + side * words, words, WORD, neighbours[side], !side, WORLD, requests + side);
        for (int side = 0; side < 2; side++) {
            produce(out + side * words, words, stamp(step, rank, side));
            MPI_Isend(out + side * words, words, WORD, neighbours[side], side, WORLD, requests + 2 + side);
        }
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        for (int side = 0; side < 2; side++) consume(in + side * words, words, stamp(step, neighbours[side], !side));
    }
}

/* A face has one word of each row of a grid. A row has 48 cells, between two ghosts. */
enum { ROW = 50 };
static MPI_Datatype column;
static void close_face(void) { MPI_Type_free(&column); }

void open_face(void) {
    out = allocate((long)ROW * words);
    MPI_Type_vector(words, 1, ROW, WORD, &column), MPI_Type_commit(&column);
    at_end(close_face);
}

void face(long first, long end) {
    for (long step = first; step < end; step++) {
        Word flaws = 0;
        for (long row = 0; row < words; row++) out[row * ROW + ROW - 2] = stamp(step, rank, 0) + row;
        MPI_Sendrecv(out + ROW - 2, 1, column, right, 0, out, 1, column, left, 0, WORLD, MPI_STATUS_IGNORE);
        for (long row = 0; row < words; row++) flaws |= out[row * ROW] - (stamp(step, left, 0) + row);
        if (flaws) wrong("the face");
    }
}

/* A request and a reply whose lengths, up to the case's size, the receiver learns from a matched probe. */
void objects(long first, long end) {
    for (long step = first; step < end; step++)
        for (int sender = 0; sender < 2; sender++) {
            int length = 1 + (step * 7919 + sender * 13) % words, found;
            MPI_Message message;
            MPI_Status status;
            if (rank % 2 == sender) {
                produce(out, length, stamp(step, rank, 0));
                MPI_Send(out, length, WORD, PARTNER, 0, WORLD);
                continue;
            }
            MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
            MPI_Get_count(&status, WORD, &found);
            if (found != length) wrong("the length");
            MPI_Mrecv(in, found, WORD, &message, MPI_STATUS_IGNORE);
            consume(in, found, stamp(step, PARTNER, 0));
        }
}

static MPI_Request plan[2 * FIELDS];
static void close_persistent(void) {
    for (int k = 0; k < 2 * FIELDS; k++) MPI_Request_free(plan + k);
}

void open_persistent(void) {
    open_messages();
    for (int field = 0; field < FIELDS; field++) MPI_Recv_init(in + field * words, words, WORD, left, field, WORLD, plan + field);
    for (int field = 0; field < FIELDS; field++) MPI_Send_init(out + field * words, words, WORD, right, field, WORLD, plan + FIELDS + field);
    at_end(close_persistent);
}

/* Four fields move round the ring, by requests that were made once. */
void persistent(long first, long end) {
    for (long step = first; step < end; step++) {
        produce(out, FIELDS * words, stamp(step, rank, 0));
        MPI_Startall(2 * FIELDS, plan);
        MPI_Waitall(2 * FIELDS, plan, MPI_STATUSES_IGNORE);
        consume(in, FIELDS * words, stamp(step, left, 0));
    }
}

/* A busy rank asks whether anyone wants it, and nobody does. */
void idle_probe(long first, long end) {
    for (int has_come; first < end; first++) {
        MPI_Iprobe(MPI_ANY_SOURCE, UNUSED_TAG, WORLD, &has_come, MPI_STATUS_IGNORE);
        if (has_come) wrong("the probe");
    }
}

/* Every other rank asks rank 0 one question, and waits for the answer. */
void server(long first, long end) {
    long steps[ranks];
    for (int client = 0; client < ranks; client++) steps[client] = first;
    for (long served = 0; rank == 0 && served < (end - first) * (ranks - 1); served++) {
        MPI_Status status;
        MPI_Recv(in, words, WORD, MPI_ANY_SOURCE, 0, WORLD, &status);
        int client = status.MPI_SOURCE;
        consume(in, words, stamp(steps[client], client, 0));
        produce(out, words, stamp(steps[client]++, client, 1));
        MPI_Send(out, words, WORD, client, 0, WORLD);
    }
    for (long step = first; rank != 0 && step < end; step++) {
        produce(out, words, stamp(step, rank, 0));
        MPI_Sendrecv(out, words, WORD, 0, 0, in, words, WORD, 0, 0, WORLD, MPI_STATUS_IGNORE);
        consume(in, words, stamp(step, rank, 1));
    }
}

/* 32 messages go one way, and one empty acknowledgement comes back. */
void stream(long first, long end) {
    if (words > 8192) wrong("a size above 64k");
    for (long step = first; step < end; step++) {
        MPI_Request requests[STREAM];
        if (rank % 2 == 0) {
            produce(out, STREAM * words, stamp(step, rank, 0));
            for (int k = 0; k < STREAM; k++) MPI_Isend(out + k * words, words, WORD, PARTNER, 0, WORLD, requests + k);
            MPI_Waitall(STREAM, requests, MPI_STATUSES_IGNORE);
            MPI_Recv(NULL, 0, WORD, PARTNER, 1, WORLD, MPI_STATUS_IGNORE);
        } else {
            for (int k = 0; k < STREAM; k++) MPI_Irecv(in + k * words, words, WORD, PARTNER, 0, WORLD, requests + k);
            MPI_Waitall(STREAM, requests, MPI_STATUSES_IGNORE);
            consume(in, STREAM * words, stamp(step, PARTNER, 0));
            MPI_Send(NULL, 0, WORD, PARTNER, 1, WORLD);
        }
    }
}

static struct conversation {
    pthread_t thread;
    MPI_Comm comm;
    Word *mine, *theirs;
    long first, end;
} conversations[THREADS];

static void close_threads(void) {
    for (int k = 0; k < THREADS; k++) MPI_Comm_free(&conversations[k].comm);
}

void open_threads(void) {
    for (struct conversation *it = conversations; it < conversations + THREADS; it++)
        MPI_Comm_dup(WORLD, &it->comm), it->mine = allocate(words + 16), it->theirs = allocate(words + 16);
    at_end(close_threads);
}

static void *converse(void *argument) {
    struct conversation *it = argument;
    round_trips(it->comm, it->mine, it->theirs, 100 * it->first, 100 * it->end);
    return NULL;
}

/* Two threads of each rank hand out 100 tasks each, on communicators of their own. */
void threads(long first, long end) {
    for (struct conversation *it = conversations; it < conversations + THREADS; it++) {
        it->first = first, it->end = end;
        if (pthread_create(&it->thread, NULL, converse, it)) wrong("the limit on threads");
    }
    for (int k = 0; k < THREADS; k++) pthread_join(conversations[k].thread, NULL);
}
