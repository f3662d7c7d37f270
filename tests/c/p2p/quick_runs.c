/* Mid-sized messages stay intact, in order and buffered through a quick run of them. */
// test: ranks=2,3 networks=none
// test: ranks=2 env=CAMPION_SPIN_MICROSECONDS=0 networks=none,tcp
// A fabric buffers no more than 16 KiB unless it is told to.
// test: ranks=2 env=CAMPION_WAY=buffered
#include "pattern.h"

/* So many rounds use each of a pair's buffers several times. */
enum { ROUNDS = 400, SHIFTS = 64, LONGEST = 65536, GAP = 512 };
enum { BACK_AND_FORTH, HEAD_TO_HEAD, OVERTAKEN, PROBED, PROBED_AND_OVERTAKEN, TRUNCATED, SPREAD, CANCELLED, PATTERNS };
static const int sizes[] = {16896, 40448, LONGEST};
static unsigned char *source, *out, *in;
static int other;

static unsigned char *message(int sender, int round) { return source + round % SHIFTS * 2 + sender; }

/* The buffer is the sender's again as soon as the call returns. */
static void send(int size, int round, int tag) {
    memcpy(out, message(rank, round), size);
    MPI_Send(out, size, MPI_BYTE, other, tag, WORLD);
    out[0] = out[size - 1] = 0xff;
}

static void receive(int size, int round, int tag) {
    MPI_Status status;
    MPI_Recv(in, LONGEST, MPI_BYTE, other, tag, WORLD, &status);
    CHECK_EQ(count_of(&status, MPI_BYTE), size);
    CHECK(!memcmp(in, message(other, round), size));
}

static void receive_probed(int size, int round, int is_overtaken) {
    MPI_Message probed;
    MPI_Status status;
    MPI_Mprobe(MPI_ANY_SOURCE, 0, WORLD, &probed, &status);
    CHECK_EQ(count_of(&status, MPI_BYTE), size);
    if (is_overtaken) receive(0, round, 1);
    MPI_Mrecv(in, size, MPI_BYTE, &probed, MPI_STATUS_IGNORE);
    CHECK(!memcmp(in, message(other, round), size));
}

static void receive_truncated(int size, int round) {
    in[size - 1] = 0xff;
    CHECK_ERROR(MPI_Recv(in, size - 1, MPI_BYTE, other, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "");
    CHECK(!memcmp(in, message(other, round), size - 1));
    CHECK_EQ(in[size - 1], 0xff);
}

static void receive_spread(int size, int round, MPI_Datatype spaced) {
    MPI_Recv(in, size / GAP, spaced, other, 0, WORLD, MPI_STATUS_IGNORE);
    for (int place = 0; place < size; place += GAP) CHECK(!memcmp(in + 2 * place, message(other, round) + place, GAP));
}

/* A message arrives if and only if its cancel has failed. */
static void cancel_and_tell(int size, int round) {
    MPI_Request request;
    MPI_Isend(message(rank, round), size, MPI_BYTE, other, 0, WORLD, &request);
    MPI_Cancel(&request);
    int mine = was_cancelled(&request), theirs, is_there;
    MPI_Sendrecv(&mine, 1, MPI_INT, other, 1, &theirs, 1, MPI_INT, other, 1, WORLD, MPI_STATUS_IGNORE);
    if (!theirs) receive(size, round, 0);
    MPI_Iprobe(other, 0, WORLD, &is_there, MPI_STATUS_IGNORE);
    CHECK(!is_there);
    MPI_Sendrecv(NULL, 0, MPI_INT, other, 1, NULL, 0, MPI_INT, other, 1, WORLD, MPI_STATUS_IGNORE);
}

static void converse(int pattern, int size, int round, MPI_Datatype spaced) {
    if (pattern == CANCELLED) return cancel_and_tell(size, round);
    if (pattern == HEAD_TO_HEAD) return send(size, round, 0), receive(size, round, 0);
    for (int sender = 0; sender < 2; sender++) {
        if (rank == sender) {
            send(size, round, 0);
            if (pattern == OVERTAKEN || pattern == PROBED_AND_OVERTAKEN) MPI_Send(NULL, 0, MPI_BYTE, other, 1, WORLD);
            continue;
        }
        if (pattern == OVERTAKEN) receive(0, round, 1);
        if (pattern == PROBED || pattern == PROBED_AND_OVERTAKEN) receive_probed(size, round, pattern != PROBED);
        else if (pattern == TRUNCATED) receive_truncated(size, round);
        else if (pattern == SPREAD) receive_spread(size, round, spaced);
        else receive(size, round, MPI_ANY_TAG);
    }
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    source = filled(LONGEST + 2 * SHIFTS, 0), out = malloc(LONGEST), in = malloc(2 * LONGEST), other = !rank;
    MPI_Datatype run, spaced;
    MPI_Type_contiguous(GAP, MPI_BYTE, &run);
    MPI_Type_create_resized(run, 0, 2 * GAP, &spaced);
    MPI_Type_commit(&spaced);
    for (int s = 0; rank < 2 && s < LENGTH(sizes); s++)
        for (int pattern = 0; pattern < PATTERNS; pattern++)
            for (int round = 0; round < ROUNDS; round++) converse(pattern, sizes[s], round, spaced);
    MPI_Barrier(WORLD);
    MPI_Finalize();
}
