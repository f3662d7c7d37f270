// What Open MPI 4's C++ bindings leave to their library. All the rest is inline in its header, so a program
// brings the methods and their tables along. The classes here have only those classes' names and layouts.
#include <mpi_openmpi.h>
#include <stdlib.h>

#define TABLE(name, mangled) extern void *const name##_table[] __asm__("_ZTVN3MPI" mangled "E") __attribute__((weak));
TABLE(Cartcomm, "8Cartcomm") TABLE(Comm, "4Comm") TABLE(Comm_Null, "9Comm_Null") TABLE(Datatype, "8Datatype")
TABLE(Errhandler, "10Errhandler") TABLE(File, "4File") TABLE(Graphcomm, "9Graphcomm") TABLE(Group, "5Group")
TABLE(Info, "4Info") TABLE(Intercomm, "9Intercomm") TABLE(Intracomm, "9Intracomm") TABLE(Op, "2Op")
TABLE(Request, "7Request") TABLE(Status, "6Status") TABLE(Win, "3Win")

// A table's methods follow an offset and the type's description.
#define METHODS(table) (table + 2)

namespace {
template <class Handle> struct Object {
    void *const *methods;
    Handle handle;
};

template <class T> T *kept(const T &value) {
    T *copy = static_cast<T *>(malloc(sizeof value));
    if (!copy) PMPI_Abort(MPI_COMM_WORLD, MPI_ERR_NO_MEM);
    return &(*copy = value);
}

void *const *table_of(MPI_Comm comm) {
    int is_inter = 0, topology = MPI_UNDEFINED;
    if (comm == MPI_COMM_NULL) return Intracomm_table;
    PMPI_Comm_test_inter(comm, &is_inter);
    if (is_inter) return Intercomm_table;
    PMPI_Topo_test(comm, &topology);
    return topology == MPI_CART ? Cartcomm_table : topology == MPI_GRAPH ? Graphcomm_table : Intracomm_table;
}
void *const *table_of(MPI_Datatype) { return Datatype_table; }
void *const *table_of(MPI_File) { return File_table; }
void *const *table_of(MPI_Win) { return Win_table; }

// A callback's argument.
template <class Handle> Object<Handle> object(Handle handle) { return {METHODS(table_of(handle)), handle}; }
}

#define LAYOUT(Handle) void *const *methods; Handle handle;
#define KEYS(Class, Kind, Value) \
    do_create_keyval(MPI_##Kind##_copy_attr_function *c_copy, MPI_##Kind##_delete_attr_function *c_delete, \
                     int (*copy)(const Class &, int, void *, Value *, void *, bool &), \
                     int (*erase)(Class &, int, void *, void *), void *state, int &keyval)

namespace MPI {
struct Errhandler {
    LAYOUT(MPI_Errhandler)
    Errhandler(MPI_Errhandler handle) : methods(METHODS(Errhandler_table)), handle(handle) {}
    // So that it is returned in memory, as a class with virtual methods is.
    Errhandler(const Errhandler &other) : Errhandler(other.handle) {}
};
struct Comm_Null { LAYOUT(MPI_Comm) };
struct Comm {
    LAYOUT(MPI_Comm)
    Comm();
    Comm(const Comm_Null &);
    static Errhandler Create_errhandler(void (*)(Comm &, int *, ...));
    static int KEYS(Comm, Comm, void);
};
struct Datatype {
    LAYOUT(MPI_Datatype)
    void Free();
    static int KEYS(Datatype, Type, const void);
};
struct File {
    LAYOUT(MPI_File)
    void Close();
    static Errhandler Create_errhandler(void (*)(File &, int *, ...));
};
struct Win {
    LAYOUT(MPI_Win)
    void Free();
    static Errhandler Create_errhandler(void (*)(Win &, int *, ...));
    static int KEYS(Win, Win, void);
};
}

namespace MPI {
struct Constant { LAYOUT(void *) };
#define AS(Class, name, handle) Constant name{METHODS(Class##_table), MPI_##handle};
#define SAME(Class, name) Constant name{METHODS(Class##_table), MPI_##name};
SAME(Datatype, CHAR) SAME(Datatype, SHORT) SAME(Datatype, INT) SAME(Datatype, LONG) SAME(Datatype, SIGNED_CHAR)
SAME(Datatype, UNSIGNED_CHAR) SAME(Datatype, UNSIGNED_SHORT) SAME(Datatype, UNSIGNED) SAME(Datatype, UNSIGNED_LONG)
SAME(Datatype, FLOAT) SAME(Datatype, DOUBLE) SAME(Datatype, LONG_DOUBLE) SAME(Datatype, BYTE) SAME(Datatype, PACKED)
SAME(Datatype, WCHAR) SAME(Datatype, FLOAT_INT) SAME(Datatype, DOUBLE_INT) SAME(Datatype, LONG_INT)
SAME(Datatype, SHORT_INT) SAME(Datatype, LONG_DOUBLE_INT) SAME(Datatype, INTEGER) SAME(Datatype, REAL)
SAME(Datatype, DOUBLE_PRECISION) SAME(Datatype, LOGICAL) SAME(Datatype, CHARACTER) SAME(Datatype, INTEGER1)
SAME(Datatype, INTEGER2) SAME(Datatype, INTEGER4) SAME(Datatype, REAL2) SAME(Datatype, REAL4) SAME(Datatype, REAL8)
SAME(Datatype, LONG_LONG) SAME(Datatype, LONG_LONG_INT) SAME(Datatype, UNSIGNED_LONG_LONG)
SAME(Datatype, DATATYPE_NULL) AS(Datatype, TWOINT, 2INT) AS(Datatype, TWOREAL, 2REAL)
AS(Datatype, TWODOUBLE_PRECISION, 2DOUBLE_PRECISION) AS(Datatype, TWOINTEGER, 2INTEGER)
AS(Datatype, F_COMPLEX, COMPLEX) AS(Datatype, F_DOUBLE_COMPLEX, DOUBLE_COMPLEX) AS(Datatype, BOOL, CXX_BOOL)
AS(Datatype, COMPLEX, CXX_FLOAT_COMPLEX) AS(Datatype, DOUBLE_COMPLEX, CXX_DOUBLE_COMPLEX)
AS(Datatype, LONG_DOUBLE_COMPLEX, CXX_LONG_DOUBLE_COMPLEX)
SAME(Op, MAX) SAME(Op, MIN) SAME(Op, SUM) SAME(Op, PROD) SAME(Op, MAXLOC) SAME(Op, MINLOC) SAME(Op, BAND)
SAME(Op, BOR) SAME(Op, BXOR) SAME(Op, LAND) SAME(Op, LOR) SAME(Op, LXOR) SAME(Op, REPLACE) SAME(Op, OP_NULL)
SAME(Intracomm, COMM_WORLD) SAME(Intracomm, COMM_SELF) SAME(Comm_Null, COMM_NULL) SAME(Group, GROUP_NULL)
SAME(Group, GROUP_EMPTY) SAME(Win, WIN_NULL) SAME(Info, INFO_NULL) SAME(Request, REQUEST_NULL) SAME(File, FILE_NULL)
SAME(Errhandler, ERRORS_ARE_FATAL) SAME(Errhandler, ERRORS_RETURN) SAME(Errhandler, ERRHANDLER_NULL)
// These bindings check no result, and nothing can be thrown through the library. No error may pass unseen.
AS(Errhandler, ERRORS_THROW_EXCEPTIONS, ERRORS_ARE_FATAL)
void *BOTTOM = MPI_BOTTOM, *IN_PLACE = MPI_IN_PLACE, *ARGV_NULL, *ARGVS_NULL;
char ompi_libcxx_version_string[] = "4.1.0";
int mpi_errno;

Comm::Comm() : methods(METHODS(Comm_table)), handle(MPI_COMM_NULL) {}
Comm::Comm(const Comm_Null &other) : methods(METHODS(Comm_table)), handle(other.handle) {}
void Datatype::Free() { MPI_Type_free(&handle); }
void File::Close() { MPI_File_close(&handle); }
void Win::Free() { MPI_Win_free(&handle); }

void InitializeIntercepts() {}

#define HANDLERS(Class) \
    Errhandler Class::Create_errhandler(void (*function)(Class &, int *, ...)) { \
        auto call = [](MPI_##Class handle, int code, void *function) { \
            auto argument = object(handle); \
            reinterpret_cast<void (*)(void *, int *, ...)>(function)(&argument, &code); \
        }; \
        MPI_Errhandler made = MPI_ERRHANDLER_NULL; \
        PMPIX_##Class##_create_errhandler_x(call, nullptr, reinterpret_cast<void *>(function), &made); \
        return made; \
    }
HANDLERS(Comm) HANDLERS(File) HANDLERS(Win)
}

namespace {
// Each of a key's two functions is either in C or in C++.
template <class Handle> struct Key {
    int (*c_copy)(Handle, int, void *, void *, void *, int *), (*c_delete)(Handle, int, void *, void *);
    void *copy, *erase, *state;

    static int on_copy(Handle handle, int keyval, void *self, void *in, void *out, int *flag) {
        Key &key = *static_cast<Key *>(self);
        if (key.c_copy) return key.c_copy(handle, keyval, key.state, in, out, flag);
        auto argument = object(handle);
        auto copy = reinterpret_cast<int (*)(void *, int, void *, void *, void *, bool *)>(key.copy);
        bool is_copied = false;
        int code = copy(&argument, keyval, key.state, in, out, &is_copied);
        *flag = is_copied;
        return code;
    }

    static int on_delete(Handle handle, int keyval, void *value, void *self) {
        Key &key = *static_cast<Key *>(self);
        if (key.c_delete) return key.c_delete(handle, keyval, value, key.state);
        auto argument = object(handle);
        return reinterpret_cast<int (*)(void *, int, void *, void *)>(key.erase)(&argument, keyval, value, key.state);
    }
};

using Conversion = void(void *, MPI::Datatype &, int, void *, MPI_Offset, void *);
using Extent = void(const MPI::Datatype &, MPI_Aint &, void *);

int convert(MPI_Datarep_conversion_function *function, void *user, MPI_Datatype type, int count, void *file,
            MPI_Offset at, void *state) {
    return function(user, type, count, file, at, state);
}

int convert(Conversion *function, void *user, MPI_Datatype type, int count, void *file, MPI_Offset at, void *state) {
    MPI::Datatype argument{METHODS(Datatype_table), type};
    function(user, argument, count, file, at, state);
    return MPI_SUCCESS;
}

template <class Read, class Write> struct Representation {
    Read *read;
    Write *write;
    Extent *extent;
    void *state;

    template <auto function> static int on_items(void *user, MPI_Datatype type, int count, void *file, MPI_Offset at, void *self) {
        auto &it = *static_cast<Representation *>(self);
        return convert(it.*function, user, type, count, file, at, it.state);
    }

    static int on_extent(MPI_Datatype type, MPI_Aint *extent, void *self) {
        auto &it = *static_cast<Representation *>(self);
        it.extent({METHODS(Datatype_table), type}, *extent, it.state);
        return MPI_SUCCESS;
    }

    void define(const char *name) {
        MPI_Register_datarep(name, read ? &on_items<&Representation::read> : nullptr,
                             write ? &on_items<&Representation::write> : nullptr, on_extent, kept(*this));
    }
};

// What MPI::Grequest::Start has made with `new`.
struct Grequest {
    void *state;
    int (*query)(void *, Object<MPI_Status> &), (*release)(void *), (*cancel)(void *, bool);
};
}

namespace MPI {
#define CREATE_KEYS(Class, Kind, Value) \
    int Class::KEYS(Class, Kind, Value) { \
        using Own = Key<MPI_##Class>; \
        Own *key = kept(Own{c_copy, c_delete, reinterpret_cast<void *>(copy), reinterpret_cast<void *>(erase), state}); \
        return MPI_##Kind##_create_keyval(c_copy || copy ? Own::on_copy : nullptr, \
                                          c_delete || erase ? Own::on_delete : nullptr, &keyval, key); \
    }
CREATE_KEYS(Comm, Comm, void) CREATE_KEYS(Datatype, Type, const void) CREATE_KEYS(Win, Win, void)

#define REGISTER(Read, Write) \
    void Register_datarep(const char *name, Read *read, Write *write, Extent *extent, void *state) { \
        Representation<Read, Write>{read, write, extent, state}.define(name); \
    }
using InC = MPI_Datarep_conversion_function;
REGISTER(InC, InC) REGISTER(InC, Conversion) REGISTER(Conversion, InC) REGISTER(Conversion, Conversion)
}

extern "C" {
void ompi_mpi_cxx_op_intercept(void *in, void *inout, int len, MPI_Datatype type,
                               void (*function)(const void *, void *, int, const MPI::Datatype &)) {
    function(in, inout, len, {METHODS(Datatype_table), type});
}

int ompi_mpi_cxx_grequest_query_fn_intercept(void *self, MPI_Status *status) {
    auto &request = *static_cast<Grequest *>(self);
    Object<MPI_Status> argument{METHODS(Status_table), *status};
    int code = request.query(request.state, argument);
    *status = argument.handle;
    return code;
}

int ompi_mpi_cxx_grequest_free_fn_intercept(void *self) {
    auto *request = static_cast<Grequest *>(self);
    int code = request->release(request->state);
    delete request;
    return code;
}

int ompi_mpi_cxx_grequest_cancel_fn_intercept(void *self, int is_complete) {
    auto &request = *static_cast<Grequest *>(self);
    return request.cancel(request.state, is_complete);
}
}
