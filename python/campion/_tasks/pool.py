"""The pool's C interface, with jobs and outcomes as its bytes."""

import ctypes
import marshal
import os
import time
from collections.abc import Callable
from ctypes import addressof, byref, c_char, c_int, c_int64, c_void_p, memmove
from typing import Any

from .._library import library
from .arena import Arena, Block

ENDED, RESULT = 0, 1
CHILD, INDEPENDENT, SUBMITTED = 0, 1, 1 | 2
_RESUMED = 14
_SECONDS_BETWEEN_CHECKS = 0.002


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


def _view(memory: c_void_p, size: c_int64) -> memoryview:
    return memoryview((c_char * size.value).from_address(memory.value or 0) if size else b"").cast("B")


def decode(data: memoryview, arena: Arena) -> Any:
    def fetch(place: Block) -> Block:
        start, length = place
        arena.view(block := arena.allocate(length))[:length] = data[start : start + length]
        return block

    end = len(data) - 8
    value = marshal.loads(data[(start := end - int.from_bytes(data[end:], "little")) : end])
    return _with_blocks(value, fetch) if start else value


class Pool:
    """Values go as their blocks, the rest as `marshal` has it, and the length of that."""

    def __init__(self, comm: c_void_p, **options: object) -> None:
        self.size = number("MPI_Comm_size", comm)
        self._is_stopped, self._next_check = False, 0.0
        options |= {"keep_results": False, "report_failures": False}
        call("MPI_Info_create", byref(info := c_void_p()))
        try:
            for key, value in options.items():
                call("MPI_Info_set", info, key.encode(), os.fsencode(str(value)))
            self._handle = c_int(number("MPIX_Pool_create", comm, info))
        finally:
            call("MPI_Info_free", byref(info))

    def hold(self) -> None:
        call("MPIX_Pool_hold", self._handle, 1)

    def _write(self, value: object, arena: Arena, head: bytes = b"", frees: bool = True) -> tuple[c_void_p, c_int64]:
        blocks: list[tuple[int, Block]] = []
        end = 0

        def place(block: Block) -> Block:
            nonlocal end
            blocks.append((end, block))
            end += block[1]
            return end - block[1], block[1]

        rest = marshal.dumps(_with_blocks(value, place))
        rest += len(rest).to_bytes(8, "little")
        call("MPIX_Pool_alloc", self._handle, size := c_int64(len(head) + end + len(rest)), byref(memory := c_void_p()))
        memmove(memory, head, len(head))
        base = (memory.value or 0) + len(head)
        for start, block in blocks:
            address, _mapped = _address(block, arena)
            memmove(base + start, address, block[1])
            if frees:
                arena.free(block)
        memmove(base + end, rest, len(rest))
        return memory, size

    def push(self, id: int, priority: int, job: object, arena: Arena, how: int) -> None:
        call("MPIX_Pool_submit", self._handle, c_int64(id), priority, *self._write(job, arena), 0, None, how)

    def take_unread(self) -> tuple[int, memoryview] | None:
        flag, id, memory, size = c_int(), c_int64(), c_void_p(), c_int64()
        call("MPIX_Pool_take", self._handle, byref(flag), byref(id), byref(memory), byref(size))
        return (id.value, _view(memory, size)) if flag else None

    def take(self, arena: Arena) -> tuple[int, Any] | None:
        task = self.take_unread()
        return task and (task[0], decode(task[1], arena))

    def select(self, id: int) -> None:
        """Names the task that this thread's next children, and its `finish` or `fail`, belong to."""
        call("MPIX_Pool_select", self._handle, c_int64(id))

    def finish(self, outcome: object, arena: Arena) -> None:
        call("MPIX_Pool_finish", self._handle, *self._write(outcome, arena))

    def record(self, head: bytes, outcome: object, arena: Arena) -> None:
        """Unlike `push` and `finish`, it does not use the value's blocks up."""
        call("MPIX_Pool_finish", self._handle, *self._write(outcome, arena, head, frees=False))

    def fail(self, reason: bytes) -> None:
        call("MPIX_Pool_fail", self._handle, reason, 0)

    def next_bytes(self) -> tuple[int, int, memoryview]:
        """What has happened, to which task, and bytes that last until the next call."""
        what, id, memory, size = c_int(), c_int64(), c_void_p(), c_int64()
        call("MPIX_Pool_next_result", self._handle, -1, byref(what), byref(id), byref(memory), byref(size))
        return what.value, id.value, _view(memory, size)

    def next_result(self, arena: Arena) -> tuple[int, int, Any]:
        """The same, with the result or the reason for the failure."""
        what, id, data = self.next_bytes()
        return what, id, decode(data, arena) if what == RESULT else bytes(data)

    def resumed(self) -> int:
        """The number of results from earlier runs, which come first."""
        call("MPIX_Pool_get_count", self._handle, _RESUMED, byref(count := c_int64()))
        return count.value

    def stop(self) -> None:
        call("MPIX_Pool_stop", self._handle)

    def is_stopped(self) -> bool:
        """It may be a little late, since each call lets other threads take the interpreter."""
        if not self._is_stopped and (now := time.monotonic()) >= self._next_check:
            self._is_stopped = bool(number("MPIX_Pool_is_stopped", self._handle))
            self._next_check = now + _SECONDS_BETWEEN_CHECKS
        return self._is_stopped

    def free(self) -> None:
        call("MPIX_Pool_free", byref(self._handle))
