"""Makes an executor's pools: of all the job's ranks, or of this process alone for a journal's sake."""

import atexit
import ctypes
import functools
import marshal
import os
import signal
import sys
import threading
import traceback
from ctypes import byref, c_void_p
from typing import NoReturn

from .._library import library
from .agent import Pools, Terms, serve
from .pool import Pool, call, number

# A process with none of these is alone, and needs no MPI to learn that.
_LAUNCHERS = "_CAMPION_TICKET PMI_ PMIX_ SLURM_STEP_ OMPI_COMM_ MV2_COMM_ PALS_ JSM_ FLUX_JOB_"
_THREAD_MULTIPLE = 3
_TERMS_LIMIT = 8192
# MPIX_FT, by the world's handle in MPICH's ABI and the standard one.
_FT_KEYS: dict[int | None, int] = {0x44000000: 0x6440000F, 0x101: 599}
_OPEN_MPI_FT_KEY = 12
_lock = threading.Lock()


def _finalize(process: int) -> None:
    if os.getpid() == process and not number("MPI_Finalized"):
        call("MPI_Finalize")


def _copy_of(parent: c_void_p) -> c_void_p:
    if not number("MPI_Initialized"):
        number("MPI_Init_thread", None, None, _THREAD_MULTIPLE)
        call("MPI_Comm_set_errhandler", parent, library().errors_return)
        atexit.register(_finalize, os.getpid())
    call("MPI_Comm_dup", parent, byref(comm := c_void_p()))
    call("MPI_Comm_set_errhandler", comm, library().errors_return)
    return comm


@functools.cache
def _alone() -> c_void_p:
    return _copy_of(library().alone)


@functools.cache
def _job() -> c_void_p | None:
    """A copy of the world, if that has other ranks."""
    if not any(name.startswith(tuple(_LAUNCHERS.split())) for name in os.environ):
        return None
    world = library().world
    try:
        comm = _copy_of(world)
    except RuntimeError as error:
        raise RuntimeError("every rank must call Executor(); for workers of this rank's own, add local=True") from error
    return comm if number("MPI_Comm_size", comm) > 1 else None


def _survives(comm: c_void_p) -> bool:
    """Whether the job goes on when a rank dies."""
    key = _FT_KEYS.get(library().world.value, _OPEN_MPI_FT_KEY)
    value = ctypes.POINTER(ctypes.c_int)()
    return not number("MPI_Comm_get_attr", comm, key, byref(value)) or bool(value[0])


def _announce(comm: c_void_p, terms: Terms) -> None:
    data = marshal.dumps(tuple(terms))
    for rank in range(1, number("MPI_Comm_size", comm)):
        # The pool does without a rank that has died.
        library().functions.MPI_Send(data, len(data), library().byte, rank, 0, comm)


def _hear(comm: c_void_p) -> Terms | None:
    """None once rank 0 has gone."""
    data, status = ctypes.create_string_buffer(_TERMS_LIMIT), (c_void_p * 8)()
    failed = library().functions.MPI_Recv(data, len(data), library().byte, 0, 0, comm, status)
    return None if failed else Terms(*marshal.loads(data))


def _pools(comm: c_void_p, terms: Terms) -> Pools:
    is_first = number("MPI_Comm_rank", comm) == 0
    pools = Pools(terms, Pool(comm, slots=terms.workers + 1, results=is_first), Pool(comm))
    if is_first:
        pools.work.hold()
        pools.mail.hold()
    return pools


def _follow(comm: c_void_p) -> NoReturn:
    """Serves each executor that rank 0 makes."""
    if threading.current_thread() is threading.main_thread():
        # Ctrl-C is for rank 0, which then stops its pools.
        signal.signal(signal.SIGINT, lambda *_: None)
    threads: list[threading.Thread] = []
    while terms := _hear(comm):
        try:
            pools = _pools(comm, terms)
        except RuntimeError:
            # The others go on without this rank, or rank 0 has the same error.
            traceback.print_exc(limit=0)
        else:
            threads.append(threading.Thread(target=serve, args=(pools,), daemon=True))
            threads[-1].start()
    for thread in threads:
        thread.join()
    sys.exit()


def serve_unless_first() -> None:
    """Returns only in rank 0."""
    with _lock:
        if (comm := _job()) is not None and number("MPI_Comm_rank", comm):
            _follow(comm)


def open_pools(terms: Terms) -> Pools | None:
    """None if there is no other rank."""
    with _lock:
        if (comm := _job()) is None:
            return None
        _announce(comm, terms := terms._replace(survives=_survives(comm)))
        return _pools(comm, terms)


def open_own_pool(**options: object) -> Pool:
    with _lock:
        return Pool(_alone(), **options)


def cores() -> int:
    return len(os.sched_getaffinity(0))
