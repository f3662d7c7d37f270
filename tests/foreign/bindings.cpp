// MPICH's C++ bindings, whose callbacks come through its own library. scripts/mpich-binaries runs this.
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

    world.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    try {
        world.Send(&mine, 1, MPI::INT, 9, 0);
    } catch (MPI::Exception &error) {
        thrown = error.Get_error_class();
    }
    bool is_right = joined == 12 && deleted == 6 && heard == 2 * MPI::ERR_TAG && thrown == MPI::ERR_RANK;
    MPI::Finalize();
    return !is_right;
}
