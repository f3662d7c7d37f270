"""The process that runs tasks, one at a time.

Its jobs wait in slots of shared memory, and a byte in a pipe names each. Reading that byte is what starts a job, so
the crew can take back the others by reading the pipe itself, and knows which one a dead worker had.
"""

import fcntl
import marshal
import os
import signal
import struct
import sys
import time

from . import functions
from .arena import Arena
from .children import Parent
from .failures import pack_error
from .parcels import Job, Outcome, discard, failure, unpack

SLOTS, SLOT_BYTES = 128, 2048
# The length of an outcome, and the seconds that its task took. One of no length says that the worker is ready.
REPORT = struct.Struct("qd")


def _die_with_parent(lifeline: int) -> None:
    """The kernel kills this process and those of its tasks when the pipe's other end closes."""
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def job_in(slot: bytes | memoryview, arena: Arena) -> Job:
    """One that is too long for its slot is in a block."""
    content = marshal.loads(slot)
    job: Job = marshal.loads(arena.lend(content)) if len(content) == 2 else content
    return job


def _call(job: Job, arena: Arena) -> object:
    kept, parcel, inputs = job
    results = []
    try:
        while inputs:
            results.append(unpack(inputs.pop(0), arena))
    except BaseException:
        discard([parcel, *inputs], arena)
        raise
    function, args, kwargs = unpack(parcel, arena, results)
    return (functions.load(kept) if kept else function)(*args, **kwargs)


def _run(job: Job, arena: Arena) -> Outcome:
    parent = Parent.current = Parent(arena)
    try:
        result, awaited = parent.pack(_call(job, arena))
    except BaseException as error:  # noqa: BLE001 - it goes to the task's future
        discard((parcel for _, parcel, _ in parent.children), arena)
        return failure(pack_error(error))
    finally:
        Parent.current = None
    if type(result) is tuple:
        arena.hand_over(result)
    for _, parcel, _ in parent.children:
        if type(parcel) is tuple:
            arena.hand_over(parcel)
    return result, None, awaited, parent.children, parent.stops


def main(memory: int, lifeline: int, starts: int, reports: int, first_slot: int) -> None:
    _die_with_parent(lifeline)
    # Freeing this raises glibc's thresholds, so that it does not give each task's arrays back to the kernel.
    bytes(30 << 20)
    arena = Arena(memory)
    os.close(memory)
    for descriptor in lifeline, starts, reports:
        os.set_inheritable(descriptor, False)
    slots = arena.view((first_slot, SLOTS * SLOT_BYTES))
    with open(reports, "wb") as output:
        # A forked child must not hide this process's death.
        os.register_at_fork(after_in_child=output.close)
        output.write(REPORT.pack(0, 0))
        output.flush()
        while start := os.read(starts, 1):
            began = time.monotonic()
            job = job_in(slots[start[0] * SLOT_BYTES :], arena)
            outcome = marshal.dumps(_run(job, arena))
            # A later task may crash.
            sys.stdout.flush()
            output.write(REPORT.pack(len(outcome), time.monotonic() - began) + outcome)
            output.flush()
