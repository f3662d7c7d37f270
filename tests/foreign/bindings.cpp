// MPICH's or Open MPI's C++ bindings, whose callbacks come through a library of their own.
#include <mpi.h>
#include <cstdlib>

static int heard, deleted;

static void append(const void *in, void *inout, int len, const MPI::Datatype &type) {
    if (type != MPI::INT) std::abort();
    for (int i = 0; i < len; i++) static_cast<int *>(inout)[i] += 10 * static_cast<const int *>(in)[i];
}

static void listen(MPI::Comm &comm, int *code, ...) {
    heard = comm.Get_size() * MPI::Get_error_class(*code);
}

static int next(const MPI::Comm &, int, void *, void *in, void *out, bool &flag) {
    *static_cast<int **>(out) = static_cast<int *>(in) + 1;
    flag = true;
    return MPI::SUCCESS;
}

static int note(MPI::Comm &, int, void *value, void *) {
    deleted = *static_cast<int *>(value);
    return MPI::SUCCESS;
}

#ifdef OPEN_MPI
static int query(void *state, MPI::Status &status) {
    status.Set_tag(*static_cast<int *>(state));
    return MPI::SUCCESS;
}
static int release(void *state) { return *static_cast<int *>(state) = 0; }
static int cancel(void *, bool) { return MPI::SUCCESS; }

static void widen(const MPI::Datatype &type, MPI::Aint &extent, void *) { extent = 2 * type.Get_size(); }
static void store(void *user, MPI::Datatype &, int count, void *file, MPI::Offset, void *) {
    for (int i = 0; i < count; i++) static_cast<long *>(file)[i] = static_cast<int *>(user)[i];
}

// The other callbacks that go through Open MPI's library.
static void check_requests_and_files() {
    int tag = 7;
    MPI::Status status;
    MPI::Grequest request = MPI::Grequest::Start(query, release, cancel, &tag);
    request.Complete();
    request.Wait(status);
    if (status.Get_tag() != 7 || tag != 0) std::abort();

    MPI::Register_datarep("wide", MPI_CONVERSION_FN_NULL, store, widen, nullptr);
    MPI::File file = MPI::File::Open(MPI::COMM_WORLD, "wide", MPI::MODE_CREATE | MPI::MODE_WRONLY, MPI::INFO_NULL);
    file.Set_view(0, MPI::INT, MPI::INT, "wide", MPI::INFO_NULL);
    file.Write(&tag, 1, MPI::INT);
    if (file.Get_size() != 8) std::abort();
    file.Close();
}
#endif

int main() {
    MPI::Init();
    MPI::Intracomm &world = MPI::COMM_WORLD;
    int mine = world.Get_rank() + 1, joined, values[] = {5, 6}, thrown = 0;

    MPI::Op op;
    op.Init(append, false);
    world.Allreduce(&mine, &joined, 1, MPI::INT, op);
    op.Free();

    world.Set_attr(MPI::Comm::Create_keyval(next, note, nullptr), values);
    MPI::Intracomm copy = world.Dup();
    copy.Set_errhandler(MPI::Comm::Create_errhandler(listen));
    copy.Call_errhandler(MPI::ERR_TAG);
    copy.Free();

#ifdef OPEN_MPI
    check_requests_and_files();
    // It throws nothing, and checks no result.
    world.Set_errhandler(MPI::ERRORS_RETURN);
    thrown = MPI_Send(&mine, 1, MPI::INT, 9, 0, world);
#else
    world.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    try {
        world.Send(&mine, 1, MPI::INT, 9, 0);
    } catch (MPI::Exception &error) {
        thrown = error.Get_error_class();
    }
#endif
    bool is_right = joined == 12 && deleted == 6 && heard == 2 * MPI::ERR_TAG && thrown == MPI::ERR_RANK;
    MPI::Finalize();
    return !is_right;
}
