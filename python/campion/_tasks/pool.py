"""The pool's C interface, with jobs and outcomes as its bytes."""

import ctypes
import marshal
import os
import sys
from collections.abc import Callable
from ctypes import addressof, byref, c_char, c_int, c_int64, c_void_p, memmove, string_at
from typing import Any, NamedTuple

from .._library import library
from .arena import Arena, Block

ENDED, RESULT, FAILED = 0, 1, 2
CHILD, SUBMITTED = 0, 1 | 2
REASON_LIMIT = 4000


def call(name: str, *arguments: object) -> None:
    functions = library().functions
    if code := getattr(functions, name)(*arguments):
        functions.MPI_Error_string(code, text := ctypes.create_string_buffer(1024), byref(c_int()))
        raise RuntimeError(text.value.decode(errors="replace"))


def number(name: str, *arguments: object) -> int:
    """For a function whose last argument is an int that it sets."""
    call(name, *arguments, byref(result := c_int()))
    return result.value


def _with_blocks(value: Any, change: Callable[[Block], Block]) -> Any:
    """In a job or an outcome, only a block is a pair."""
    if type(value) is tuple and len(value) == 2:
        return change(value)
    return type(value)(_with_blocks(item, change) for item in value) if type(value) in (tuple, list) else value


def _address(block: Block, arena: Arena) -> tuple[int, object]:
    """And what keeps it mapped."""
    first = c_char.from_buffer(arena.view(block))
    return addressof(first), first


class Terms(NamedTuple):
    """What all agents of a pool have alike."""

    workers: int
    time_limit: float | None
    journal: str | None


class Pool:
    """Values go as their blocks, the rest as `marshal` has it, and the length of that."""

    def __init__(self, comm: c_void_p, terms: Terms) -> None:
        self.terms, self.size = terms, number("MPI_Comm_size", comm)
        is_first = number("MPI_Comm_rank", comm) == 0
        options = {"slots": terms.workers, "results": is_first, "keep_results": False, "report_failures": False}
        call("MPI_Info_create", byref(info := c_void_p()))
        try:
            for key, value in (options | ({"journal": terms.journal} if terms.journal else {})).items():
                call("MPI_Info_set", info, key.encode(), os.fsencode(str(value)))
            self._handle = c_int(number("MPIX_Pool_create", comm, info))
        finally:
            call("MPI_Info_free", byref(info))
        if is_first:
            call("MPIX_Pool_hold", self._handle, 1)

    def _write(self, value: object, arena: Arena) -> tuple[c_void_p, c_int64]:
        """Uses the value's blocks up."""
        blocks: list[tuple[int, Block]] = []
        end = 0

        def place(block: Block) -> Block:
            nonlocal end
            blocks.append((end, block))
            end += block[1]
            return end - block[1], block[1]

        rest = marshal.dumps(_with_blocks(value, place))
        rest += len(rest).to_bytes(8, sys.byteorder)
        call("MPIX_Pool_alloc", self._handle, size := c_int64(end + len(rest)), byref(memory := c_void_p()))
        base = memory.value or 0
        for start, block in blocks:
            address, _mapped = _address(block, arena)
            memmove(base + start, address, block[1])
            arena.free(block)
        memmove(base + end, rest, len(rest))
        return memory, size

    @staticmethod
    def _read(memory: c_void_p, size: c_int64, arena: Arena) -> Any:
        base = memory.value or 0

        def fetch(place: Block) -> Block:
            address, _mapped = _address(block := arena.allocate(place[1]), arena)
            memmove(address, base + place[0], place[1])
            return block

        length = int.from_bytes(string_at(end := base + size.value - 8, 8), sys.byteorder)
        return _with_blocks(marshal.loads(string_at(end - length, length)), fetch)

    def push(self, id: int, priority: int, job: object, arena: Arena, how: int) -> None:
        call("MPIX_Pool_submit", self._handle, c_int64(id), priority, *self._write(job, arena), 0, None, how)

    def take(self, arena: Arena) -> tuple[int, Any] | None:
        flag, id, memory, size = c_int(), c_int64(), c_void_p(), c_int64()
        call("MPIX_Pool_take", self._handle, byref(flag), byref(id), byref(memory), byref(size))
        return (id.value, self._read(memory, size, arena)) if flag else None

    def select(self, id: int) -> None:
        """Names the task that this thread's next children, and its `finish` or `fail`, belong to."""
        call("MPIX_Pool_select", self._handle, c_int64(id))

    def finish(self, outcome: object, arena: Arena) -> None:
        call("MPIX_Pool_finish", self._handle, *self._write(outcome, arena))

    def fail(self, reason: bytes) -> None:
        call("MPIX_Pool_fail", self._handle, reason, 0)

    def next_result(self, arena: Arena) -> tuple[int, int, Any]:
        """What has happened, to which task, and its outcome or the reason for its failure."""
        what, id, memory, size = c_int(), c_int64(), c_void_p(), c_int64()
        call("MPIX_Pool_next_result", self._handle, -1, byref(what), byref(id), byref(memory), byref(size))
        if what.value == RESULT:
            return RESULT, id.value, self._read(memory, size, arena)
        return what.value, id.value, string_at(memory, size.value) if size else b""

    def stop(self) -> None:
        call("MPIX_Pool_stop", self._handle)

    def is_stopped(self) -> bool:
        return bool(number("MPIX_Pool_is_stopped", self._handle))

    def free(self) -> None:
        call("MPIX_Pool_free", byref(self._handle))
