"""An id and an array in one message, peeking, and receives that another thread can interrupt."""

import weakref
from collections.abc import Callable
from ctypes import CFUNCTYPE, byref, c_int, c_int64, c_void_p
from typing import Any, TypeVar

from mpi4py import MPI

from .calls import Holding, address, call, functions, handle

Array = TypeVar("Array")
_Place = CFUNCTYPE(c_void_p, c_int64, c_int64, c_void_p)


def _bytes_of(buffer: MPI.buffer) -> tuple[c_void_p, c_int64, c_void_p]:
    return c_void_p(buffer.address), c_int64(len(buffer)), handle(MPI.BYTE)


def _items_of(array: Any) -> tuple[c_void_p, int, c_void_p]:
    """A writable array's address, count and datatype, as mpi4py would give them."""
    buffer = MPI.buffer.frombuffer(array)
    datatype = MPI.Datatype.fromcode(memoryview(array).format)
    return c_void_p(buffer.address), len(buffer) // datatype.size, handle(datatype)


def _id(number: int) -> c_int64:
    if (narrowed := c_int64(number)).value != number:
        raise OverflowError(f"the id {number} does not fit in 64 bits with a sign")
    return narrowed


def send_with_id(comm: MPI.Comm, id: int, array: Any, dest: int, tag: int = 0) -> None:
    """Sends an id and a contiguous array as one message, straight from the array."""
    buffer = MPI.buffer.frombuffer(array, readonly=True)
    call("MPIX_Send_with_id_c", _id(id), *_bytes_of(buffer), int(dest), int(tag), handle(comm))


def isend_with_id(comm: MPI.Comm, id: int, array: Any, dest: int, tag: int = 0) -> MPI.Request:
    """Starts `send_with_id`."""
    request = Holding()
    request.held = buffer = MPI.buffer.frombuffer(array, readonly=True)
    call("MPIX_Isend_with_id_c", _id(id), *_bytes_of(buffer), int(dest), int(tag), handle(comm), address(request))
    return request


def recv_with_id(
    comm: MPI.Comm,
    place: Callable[[int, int], Array],
    source: int = MPI.ANY_SOURCE,
    tag: int = MPI.ANY_TAG,
    status: MPI.Status | None = None,
) -> tuple[int, Array]:
    """Receives into the array that `place(id, nbytes)` returns, and gives the id and that array.

    If `place` raises, or its array is too short, the message is used up.
    """
    if source == MPI.PROC_NULL:
        raise ValueError("source is PROC_NULL, from which no id and array can come")
    chosen: list[Array] = []
    errors: list[BaseException] = []

    def choose(id: int, nbytes: int, _: object) -> int | None:
        try:
            array: Any = place(id, nbytes)
            buffer = MPI.buffer.frombuffer(array)
            if len(buffer) < nbytes:
                raise ValueError(f"id {id} has come with {nbytes} bytes, but its place has only {len(buffer)}")
        except BaseException as error:  # noqa: BLE001 - it cannot pass through C, and is raised below
            errors.append(error)
            return None
        chosen.append(array)
        return buffer.address

    id, status = c_int64(), MPI.Status() if status is None else status
    arguments = byref(id), _Place(choose), None, handle(MPI.BYTE), int(source), int(tag), handle(comm), address(status)
    try:
        call("MPIX_Recv_with_id", *arguments)
    finally:
        if errors:
            raise errors.pop() from None
    return id.value, chosen[0]


def peek(message: MPI.Message, head: Any) -> MPI.Status:
    """Copies the start of a message from `Mprobe` to an array of at most 256 bytes. The message stays whole."""
    status = MPI.Status()
    call("MPIX_Mpeek", *_items_of(head), handle(message), address(status))
    return status


class Interrupt:
    """Once set, from any thread, it ends every `recv_until` that names it."""

    def __init__(self) -> None:
        self._handle = c_int()
        call("MPIX_Interrupt_create", byref(self._handle))
        weakref.finalize(self, _free, self._handle)

    def set(self) -> None:
        call("MPIX_Interrupt_raise", self._handle)

    def is_set(self) -> bool:
        call("MPIX_Interrupt_is_raised", self._handle, byref(flag := c_int()))
        return bool(flag)


def _free(interrupt: c_int) -> None:
    if not MPI.Is_finalized():
        functions.MPIX_Interrupt_free(byref(interrupt))


def recv_until(
    comm: MPI.Comm, interrupt: Interrupt, array: Any, source: int = MPI.ANY_SOURCE, tag: int = MPI.ANY_TAG
) -> MPI.Status | None:
    """As `comm.Recv`, but once the interrupt is set it takes no message and gives None."""
    start, count, datatype = _items_of(array)
    status, interrupted = MPI.Status(), c_int()
    envelope = int(source), int(tag), handle(comm)
    call(
        "MPIX_Recv_until_c",
        start,
        c_int64(count),
        datatype,
        *envelope,
        interrupt._handle,
        byref(interrupted),
        address(status),
    )
    return None if interrupted else status
