"""Arrays are read where their sender has put them, stay right while they are held, and their memory is used again."""
# test: ranks=alone

import mmap
import os
from pathlib import Path

import campion
import numpy


def is_shared(array):
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(text, 16) for text in line.split()[0].split("-"))
        if start <= array.ctypes.data < end:
            return "memfd:campion" in line


def shared_bytes():
    links = [link for link in Path("/proc/self/fd").iterdir() if link.exists()]
    return max(link.stat().st_blocks * 512 for link in links if "memfd:campion" in os.readlink(link))


def keep(array):
    vars(mmap).setdefault("kept", []).append(array)
    return [int(it[-1]) for it in mmap.kept]


def crash_with_child(array):
    campion.submit(len, array)
    os._exit(1)


MIB = 1 << 20
with campion.Executor(1) as executor:
    square = numpy.arange(90_000.0).reshape(300, 300)
    assert executor.submit(is_shared, square).result()
    for array in square, square.T, square[::2, ::3], square[:0], square[0], square.astype(object):
        result = executor.submit(numpy.negative, array).result()
        assert (result == -array).all() and result.flags.writeable
    assert is_shared(executor.submit(numpy.negative, square).result())
    executor.submit(numpy.ndarray.fill, square, 7).result()
    assert square[0, 0] == 0

    held = [executor.submit(numpy.full, MIB // 8, n).result() for n in range(4)]
    for n in range(4):
        assert executor.submit(keep, numpy.full(MIB // 8, n)).result() == list(range(n + 1))
    before = shared_bytes()
    for n in range(30):
        assert executor.submit(numpy.negative, numpy.full(MIB // 8, n)).result()[-1] == -n
    for n in range(4):
        assert isinstance(executor.submit(crash_with_child, bytes(MIB)).exception(), campion.WorkerCrashed)
    assert shared_bytes() <= before + 3 * MIB, (before, shared_bytes())
    # More than the file's first size.
    assert executor.submit(bytes.count, b"x" * (70 * MIB), b"x", -5).result() == 5

assert all((array == n).all() for n, array in enumerate(held))
assert shared_bytes() < 6 * MIB, shared_bytes()
