"""A value on its way between processes: a pickle, or a block with a pickle and the buffers that it left out."""

import io
import pickle
import struct
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from .arena import Arena, Block
from .functions import Pickler

Result_co = TypeVar("Result_co", covariant=True)
Parcel = bytes | Block
# A function's pickle, unless it is in the parcel; the parcel of a call; and the results that the call refers to.
Job = tuple[bytes | None, Parcel, list[Parcel]]
# The same for a child, with the numbers of its elder siblings. One with no parcel is in the pool already.
ChildJob = tuple[bytes | None, Parcel | None, list[int]]
# The result or None; the error; the numbers of the children in the result; all children; whether to stop.
Outcome = tuple[Parcel | None, bytes | None, list[int], list[ChildJob], bool]

# Anything shorter is cheaper to copy than to give a block.
_LARGE = 16 << 10
_ALIGNMENT = 64


class Child(Generic[Result_co]):
    """A task that a task has submitted. In a later child's arguments or in the result, it stands for its result."""

    __slots__ = ("_number", "_siblings")

    def __init__(self, siblings: list[ChildJob]) -> None:
        self._number, self._siblings = len(siblings), siblings

    def __reduce__(self) -> str:
        raise TypeError("a child means something only in its parent's result and in its siblings' arguments")

    def result(self) -> Result_co:
        raise RuntimeError("a child starts when its parent has returned; return it, or pass it to another child")


class _Buffers(list[memoryview]):
    def keeps_in_pickle(self, buffer: pickle.PickleBuffer) -> bool:
        if (raw := buffer.raw()).nbytes < _LARGE:
            return True
        self.append(raw)
        return False


def _awaited_result(index: int) -> object:
    """Only its name is used, which `Unpickler` knows."""
    raise NotImplementedError


class _Pickler(Pickler):
    awaited: list[Any]

    def reducer_override(self, value: object) -> object:
        if isinstance(value, Future | Child):
            self.awaited.append(value)
            return _awaited_result, (len(self.awaited) - 1,)
        return super().reducer_override(value)


class Unpickler(pickle.Unpickler):
    results: Sequence[object]

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _awaited_result.__name__):
            return self.results.__getitem__
        return super().find_class(module, name)


def pack(value: object, arena: Arena) -> tuple[Parcel, list[Any]]:
    """Also gives the futures and children in the value, whose results `unpack` needs."""
    buffers, awaited = _Buffers(), list[Any]()
    try:
        data = pickle.dumps(value, 5, buffer_callback=buffers.keeps_in_pickle)
    except Exception:  # noqa: BLE001 - the slower way knows more, and raises what is really wrong
        data = b""
    # Processes differ in their `__main__`.
    if not data or b"__main__" in data:
        buffers.clear()
        pickler = _Pickler(file := io.BytesIO(), 5, buffer_callback=buffers.keeps_in_pickle)
        pickler.awaited = awaited
        pickler.dump(value)
        data = file.getvalue()
    if not buffers and len(data) < _LARGE:
        return data, awaited
    pieces = [memoryview(data), *buffers]
    starts = _starts(lengths := [len(piece) for piece in pieces])
    view = arena.view(block := arena.allocate(starts[-1]))
    struct.pack_into(f"{len(pieces) + 1}q", view, 0, len(pieces), *lengths)
    for start, piece in zip(starts, pieces):
        view[start : start + len(piece)] = piece
    return block, awaited


def _starts(lengths: Sequence[int]) -> list[int]:
    """Of each piece after the table of their lengths, and of the end."""
    starts, end = [], 0
    for length in (8 * len(lengths) + 8, *lengths):
        end += length + -length % _ALIGNMENT
        starts.append(end)
    return starts


def unpack(parcel: Parcel, arena: Arena, results: Sequence[object] = (), kind: type[Unpickler] = Unpickler) -> Any:
    """Uses the parcel up. Arrays in the value are views of its block."""
    data: bytes | memoryview
    if isinstance(parcel, bytes):
        data, buffers = parcel, []
    else:
        view = arena.lend(parcel)
        lengths = struct.unpack_from(f"{struct.unpack_from('q', view)[0]}q", view, 8)
        data, *buffers = (view[start : start + length] for start, length in zip(_starts(lengths), lengths))
    if not results and kind is Unpickler:
        return pickle.loads(data, buffers=buffers)
    unpickler = kind(io.BytesIO(data), buffers=buffers)
    unpickler.results = results
    return unpickler.load()


def discard(parcels: Iterable[Parcel | None], arena: Arena) -> None:
    for parcel in parcels:
        if isinstance(parcel, tuple):
            arena.free(parcel)


def failure(error: bytes) -> Outcome:
    return None, error, [], [], False
