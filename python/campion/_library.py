"""The one MPI library of this process. Where mpi4py is installed, it chooses, since it cannot be told of a choice."""

import ctypes
import functools
import importlib.util
import os
from pathlib import Path
from typing import Any, NamedTuple

SONAME = "libmpi.so.12"


class Library(NamedTuple):
    functions: ctypes.CDLL
    # A handle of any ABI fits in a pointer.
    world: ctypes.c_void_p
    alone: ctypes.c_void_p
    byte: ctypes.c_void_p
    errors_return: ctypes.c_void_p


def _installed() -> str:
    """The package lies in `lib/python` of an installed tree, or in `lib/python3.N/site-packages` of an environment."""
    beside = (folder / SONAME for folder in Path(__file__).resolve().parents[2:4])
    return next((str(path) for path in beside if path.exists()), SONAME)


def _of_mpi4py() -> Any:
    try:
        from mpi4py import MPI
    except RuntimeError:
        # It has found no library at all.
        ctypes.CDLL(_installed())
        from mpi4py import MPI
    return MPI


@functools.cache
def library() -> Library:
    if importlib.util.find_spec("mpi4py"):
        mpi = _of_mpi4py()
        path, handles = (
            mpi.__file__,
            [mpi._handleof(it) for it in (mpi.COMM_WORLD, mpi.COMM_SELF, mpi.BYTE, mpi.ERRORS_RETURN)],
        )
    else:
        path, handles = _installed(), [0x44000000, 0x44000001, 0x4C00010D, 0x54000001]
    functions = ctypes.CDLL(path)
    if not hasattr(functions, "MPIX_Pool_create"):
        raise RuntimeError(
            f"{os.path.basename(path)} has loaded an MPI library that is not Campion; "
            "start the program with Campion's mpiexec, or put Campion's lib folder first in LD_LIBRARY_PATH"
        )
    return Library(functions, *map(ctypes.c_void_p, handles))
