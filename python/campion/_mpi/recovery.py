"""Importing this gives mpi4py Campion's calls for recovery.

Unless it was built for Open MPI, mpi4py never looks for them: its `Shrink` is `MPI_Comm_dup` and its `Agree` is
`MPI_Allreduce`, which both need every rank.
"""

import ctypes
import gc
from ctypes import byref, c_int
from typing import Any

from mpi4py import MPI

from . import departures
from .calls import Holding, address, call, handle


def _empty_like(comm: MPI.Comm) -> MPI.Comm:
    return MPI.Intercomm() if comm.Is_inter() else MPI.Intracomm()


def Revoke(self: MPI.Comm) -> None:
    """Revoke a communicator."""
    call("MPIX_Comm_revoke", handle(self))


def Is_revoked(self: MPI.Comm) -> bool:
    """Whether the communicator has been revoked."""
    call("MPIX_Comm_is_revoked", handle(self), byref(flag := c_int()))
    return bool(flag)


def Get_failed(self: MPI.Comm) -> MPI.Group:
    """The known deaths, oldest first."""
    call("MPIX_Comm_get_failed", handle(self), address(group := MPI.Group()))
    return group


def Ack_failed(self: MPI.Comm, num_to_ack: int | None = None) -> int:
    """Let wildcard receives and agreements go on despite that many deaths."""
    call("MPIX_Comm_ack_failed", handle(self), self.size if num_to_ack is None else num_to_ack, byref(count := c_int()))
    return count.value


def Agree(self: MPI.Comm, flag: int) -> int:
    """The bitwise AND of the remaining ranks' flags."""
    call("MPIX_Comm_agree", handle(self), byref(agreed := c_int(flag)))
    return agreed.value


def Iagree(self: MPI.Comm, flag: Any) -> MPI.Request:
    """Start an agreement on a buffer of one int."""
    view, request = memoryview(flag), Holding()
    if view.format != "i" or view.nbytes != view.itemsize:
        raise ValueError("flag must be a buffer of one C int")
    request.held = agreed = c_int.from_buffer(view)
    call("MPIX_Comm_iagree", handle(self), byref(agreed), address(request))
    return request


def Shrink(self: MPI.Comm) -> MPI.Comm:
    """A communicator without the ranks that have died or finalized."""
    call("MPIX_Comm_shrink", handle(self), address(shrunk := _empty_like(self)))
    return shrunk


def Ishrink(self: MPI.Comm) -> tuple[MPI.Comm, MPI.Request]:
    """Start a shrink. The communicator is set when the request completes."""
    request = Holding()
    request.held = shrunk = _empty_like(self)
    call("MPIX_Comm_ishrink", handle(self), address(shrunk), address(request))
    return shrunk, request


def _set_on(kind: type, attributes: dict[str, object]) -> None:
    """As `setattr`, which a compiled class refuses."""
    (namespace,) = gc.get_referents(vars(kind))
    namespace.update(attributes)
    ctypes.pythonapi["PyType_Modified"](ctypes.py_object(kind))


_set_on(
    MPI.Comm, {it.__name__: it for it in (Revoke, Is_revoked, Get_failed, Ack_failed, Agree, Iagree, Shrink, Ishrink)}
)
type.__setattr__(MPI.Exception, "__new__", staticmethod(departures.new_exception))
vars(MPI).update(departures.CLASSES)
