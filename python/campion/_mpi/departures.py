"""The errors of ranks that have gone, as classes that mpi4py's own calls raise."""

from ctypes import byref, c_int

from mpi4py import MPI

from .calls import address, call, functions, handle


class Finalized(MPI.Exception):
    """The call needed a rank that has finalized."""


class Failed(MPI.Exception):
    """The call needed a rank that has died, or a pending wildcard receive could have been matched by one."""


class Revoked(MPI.Exception):
    """The communicator has been revoked."""


_NUMBERS = (75, 76, 77, 84) if hasattr(functions, "ompi_mpi_comm_self") else (101, 102, 103, 120)
CLASSES = dict(zip(("ERR_PROC_FAILED", "ERR_PROC_FAILED_PENDING", "ERR_REVOKED", "ERR_PROC_FINALIZED"), _NUMBERS))
_KINDS = dict(zip(_NUMBERS, (Failed, Failed, Revoked, Finalized)))


def new_exception(kind: type[MPI.Exception], code: int = MPI.SUCCESS) -> MPI.Exception:
    found = c_int()
    if kind is MPI.Exception and code > 0 and MPI.Is_initialized() and not MPI.Is_finalized():
        functions.MPI_Error_class(code, byref(found))
    return RuntimeError.__new__(_KINDS.get(found.value, kind), code)


def finalized(comm: MPI.Comm) -> list[int]:
    """The ranks that have finalized and whose messages have all arrived. It sends nothing."""
    gone = MPI.Group()
    call("MPIX_Comm_get_finalized", handle(comm), address(gone))
    members = comm.Get_group()
    try:
        return sorted(gone.Translate_ranks(None, members))
    finally:
        gone.free()
        members.free()
