"""Blocks of memory that a process shares with its workers. Any of them allocates, and any frees.

The file has no name, so nothing is left behind. It starts with the heads of the free lists, one for each power of
two. Each step leaves the lists whole, so a process that dies in one loses at most that block.
"""

import ctypes
import fcntl
import functools
import mmap
import os
import threading
import weakref
from collections import deque
from typing import Any

# The offset of the bytes, and their number.
Block = tuple[int, int]

# Words of the file's first page, after the heads.
_END, _WARM_BYTES = 64, 65
# Words of the header before each block.
_NEXT, _ORDER, _OWNER, _IS_WARM = -8, -7, -6, -5
_HEADER = 64
_MFD_CLOEXEC = 1
_FIRST_SIZE = 64 << 20
# Free blocks keep their pages up to this sum, since a fresh page costs more than copying into it.
_WARM_LIMIT = 256 << 20


def reopen(descriptor: int, flags: int) -> int:
    """A descriptor of the same file that shares no flag or lock with the first."""
    return os.open(f"/proc/self/fd/{descriptor}", flags)


def _new_file() -> int:
    """conda's Pythons lack `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"campion", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def _order_of(length: int) -> int:
    return (max(length + _HEADER, mmap.PAGESIZE) - 1).bit_length()


@functools.cache
def _loan_type(order: int) -> Any:
    def give_back(loan: Any) -> None:
        loan.arena.free(loan.block)

    return type("Loan", (ctypes.c_char * ((1 << order) - _HEADER),), {"__del__": give_back})


class Arena:
    def __init__(self, inherited: int | None = None) -> None:
        self.descriptor = _new_file() if inherited is None else reopen(inherited, os.O_RDWR)
        weakref.finalize(self, os.close, self.descriptor).atexit = False
        if inherited is None:
            os.ftruncate(self.descriptor, _FIRST_SIZE)
        self._mapping_lock = threading.RLock()
        self._map_all()
        if inherited is None:
            self._words[_END] = mmap.PAGESIZE
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._freed: deque[int] = deque()
        self._warm_limit = _WARM_LIMIT

    def _map_all(self) -> None:
        """The previous mapping lasts while there are views of it."""
        with self._mapping_lock:
            whole = memoryview(mmap.mmap(self.descriptor, 0))
            self._words, self._bytes = whole.cast("q"), whole

    def _reach(self, end: int) -> None:
        if end > len(self._bytes):
            self._map_all()

    def allocate(self, length: int) -> Block:
        order = _order_of(length)
        with self._lock:
            fcntl.flock(self.descriptor, fcntl.LOCK_EX)
            try:
                self._list_freed()
                offset = self._take_free(order) or self._extend(order)
                self._words[offset // 8 + _OWNER] = self._process
            finally:
                fcntl.flock(self.descriptor, fcntl.LOCK_UN)
        return offset, length

    def _take_free(self, order: int) -> int:
        words = self._words
        if offset := words[order]:
            words[order] = words[offset // 8 + _NEXT]
            words[_WARM_BYTES] -= words[offset // 8 + _IS_WARM] << order
        return offset

    def _extend(self, order: int) -> int:
        start = self._words[_END]
        end = start + (1 << order)
        if end > os.fstat(self.descriptor).st_size:
            os.ftruncate(self.descriptor, 2 * end)
        self._reach(end)
        self._words[(start + _HEADER) // 8 + _ORDER] = order
        self._words[_END] = end
        return start + _HEADER

    def free(self, block: Block) -> None:
        """The collector may call this inside any other method, or in a forked child, to which nothing belongs."""
        self._freed.append(block[0])
        if os.getpid() == self._process and self._lock.acquire(blocking=False):
            try:
                fcntl.flock(self.descriptor, fcntl.LOCK_EX)
                self._list_freed()
            finally:
                fcntl.flock(self.descriptor, fcntl.LOCK_UN)
                self._lock.release()

    def _list_freed(self) -> None:
        self._reach(self._words[_END])
        words = self._words
        while self._freed:
            offset = self._freed.popleft()
            header, order = offset // 8, words[offset // 8 + _ORDER]
            words[header + _OWNER] = 0
            words[header + _IS_WARM] = is_warm = words[_WARM_BYTES] + (1 << order) <= self._warm_limit
            if is_warm:
                words[_WARM_BYTES] += 1 << order
            else:
                self._drop_pages(offset, order)
            words[header + _NEXT] = words[order]
            words[order] = offset

    def _drop_pages(self, offset: int, order: int) -> None:
        """All but the header's."""
        mapping: Any = self._bytes.obj
        if length := (1 << order) - mmap.PAGESIZE:
            mapping.madvise(mmap.MADV_REMOVE, offset - _HEADER + mmap.PAGESIZE, length)

    def view(self, block: Block) -> memoryview:
        """The block's bytes, and the spare ones after them."""
        offset, length = block
        end = offset - _HEADER + (1 << _order_of(length))
        self._reach(end)
        return self._bytes[offset:end]

    def lend(self, block: Block) -> memoryview:
        """Takes the block over. It is freed when the last view of it goes."""
        loan = _loan_type(_order_of(block[1])).from_buffer(self.view(block))
        loan.arena, loan.block = self, block
        self._words[block[0] // 8 + _OWNER] = self._process
        return memoryview(loan).cast("B")

    def hand_over(self, block: Block) -> None:
        """The block is to outlive this process."""
        self._words[block[0] // 8 + _OWNER] = 0

    def _blocks(self) -> list[int]:
        offsets, start, end = [], mmap.PAGESIZE, self._words[_END]
        self._reach(end)
        while start < end:
            offsets.append(start + _HEADER)
            start += 1 << self._words[(start + _HEADER) // 8 + _ORDER]
        return offsets

    def reclaim(self, process: int) -> None:
        """Frees what a process had when it died."""
        for offset in self._blocks():
            if self._words[offset // 8 + _OWNER] == process:
                self.free((offset, 0))

    def close(self) -> None:
        """Once the workers have gone, gives back all pages but those of the blocks that this process has."""
        with self._lock:
            self._warm_limit = 0
            for offset in self._blocks():
                if self._words[offset // 8 + _OWNER] != self._process:
                    self._drop_pages(offset, self._words[offset // 8 + _ORDER])
