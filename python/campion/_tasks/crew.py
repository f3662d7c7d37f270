"""Keeps this host's workers fed, and replaces those that die."""

import contextlib
import marshal
import math
import os
import select
import signal
import subprocess
import sys
import time
import weakref
from collections import deque
from concurrent.futures import BrokenExecutor
from typing import Any, Protocol

from .arena import Arena, reopen
from .failures import TimeLimitExceeded, WorkerCrashed, pack_error
from .parcels import Job, Outcome, failure
from .worker import REPORT, SLOT_BYTES, SLOTS, job_in

# A worker is given as many jobs at once as should take it this long,
_LEAD_SECONDS = 0.002
# and they are taken back if the one before them takes this long.
PATIENCE_SECONDS = 0.01
# For exit handlers and other threads of a worker that has been told to end.
_EXIT_SECONDS = 5
# Workers in a row that die as they start, before the crew gives up.
_STARTS = 3


class Source(Protocol):
    """Where a crew's jobs come from. Each has a ticket, which comes back with its outcome."""

    # How often to ask whether it is over, if it rings no bell for that.
    seconds_between_checks: float

    def waiting(self) -> int: ...
    def take(self, count: int) -> list[tuple[Any, Job]]: ...
    def finish(self, ticket: Any, outcome: Outcome, /) -> object: ...
    def is_over(self) -> bool: ...
    def tend(self, crew: "Crew", /) -> None:
        """Called after each feeding, to trade jobs with other ranks."""


class Bell:
    """Wakes a thread that polls it, with one system call however often it is rung meanwhile."""

    def __init__(self) -> None:
        self.descriptor, self._clapper = os.pipe()
        self._is_rung = False
        for end in self.descriptor, self._clapper:
            weakref.finalize(self, os.close, end).atexit = False

    def ring(self) -> None:
        if not self._is_rung:
            self._is_rung = True
            os.write(self._clapper, b"!")

    def wait(self) -> None:
        os.read(self.descriptor, 64)
        self._is_rung = False


def command_for(module: str, call: str) -> list[str]:
    """A Python that imports what this one would, and makes a call in a module of this folder."""
    program = f"import sys; sys.path[:] = sys.argv[1:]; from {__package__} import {module}; {module}.{call}"
    return [sys.executable, "-c", program, *map(str, sys.path)]


class _Worker:
    def __init__(self, arena: Arena) -> None:
        self.arena, self.block = arena, arena.allocate(SLOTS * SLOT_BYTES)
        self.slots = arena.view(self.block)
        (starts, unused), (self.reports, reports) = os.pipe(), os.pipe()
        self.starts = reopen(starts, os.O_RDWR | os.O_NONBLOCK)
        lifeline, self.lifeline = os.pipe()
        _held.update((self.starts, self.lifeline))
        inherited = arena.descriptor, lifeline, starts, reports
        try:
            command = command_for("worker", f"main{(*inherited, self.block[0])}")
            # In a session of its own Ctrl-C does not reach it, and it can be killed with what its task has started.
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=inherited, start_new_session=True
            )
        finally:
            for end in lifeline, starts, unused, reports:
                os.close(end)
        # Each job's ticket, and what is in its slot.
        self.jobs: deque[tuple[Any, bytes]] = deque()
        self.first_slot = 0
        # It takes no job until it is ready.
        self.depth = 0
        # When it began its first job.
        self.since = 0.0
        self.is_overdue = False
        self.unread = bytearray()

    def give(self, jobs: list[tuple[Any, bytes]]) -> None:
        if not self.jobs:
            self.since = time.monotonic()
        starts = bytearray()
        for slot, (_, data) in enumerate(jobs, self.first_slot + len(self.jobs)):
            starts.append(slot := slot % SLOTS)
            self.slots[slot * SLOT_BYTES : slot * SLOT_BYTES + len(data)] = data
        self.jobs += jobs
        os.write(self.starts, starts)

    def take_back(self) -> list[tuple[Any, bytes]]:
        """The jobs that it has not begun, last first."""
        try:
            return [self.jobs.pop() for _ in os.read(self.starts, SLOTS)]
        except BlockingIOError:
            return []

    def kill(self) -> None:
        """It has not been waited for, so its number is still its own."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def bury(self) -> int:
        self.kill()
        os.close(self.reports)
        _close(self.lifeline)
        return self.process.wait()


def _fate(status: int) -> str:
    return (
        f"exited with status {status}"
        if status >= 0
        else f"was killed by signal {-status} ({signal.strsignal(-status)})"
    )


class Crew:
    def __init__(self, source: Source, arena: Arena, bell: Bell, size: int, time_limit: float | None) -> None:
        self._source, self._arena, self._bell, self._size = source, arena, bell, size
        self._time_limit = math.inf if time_limit is None else time_limit
        self._workers: dict[int, _Worker] = {}
        self._returned: deque[tuple[Any, bytes]] = deque()
        self._failed_starts = 0
        self._poll = select.poll()
        self._poll.register(bell.descriptor, select.POLLIN)

    def run(self) -> None:
        """Until the source is over. Workers are started as they are needed, and none is left."""
        try:
            while not self._source.is_over():
                self._watch_clock()
                self._feed()
                self._source.tend(self)
                if self._source.is_over():
                    break
                for descriptor, _ in self._poll.poll(self._milliseconds_to_wait()):
                    if descriptor == self._bell.descriptor:
                        self._bell.wait()
                    else:
                        self._read(self._workers[descriptor])
        finally:
            self._dismiss()

    def idle(self) -> int:
        """The workers with nothing to do, started or not."""
        return self._size - sum(bool(worker.jobs) for worker in self._workers.values())

    def is_stuck(self) -> bool:
        """Whether every worker is in a slow task."""
        late = time.monotonic() - PATIENCE_SECONDS
        return not self.idle() and all(worker.since <= late for worker in self._workers.values())

    def take_back(self) -> list[tuple[Any, Job]]:
        """The jobs that have come back from behind slow ones."""
        jobs = [(ticket, job_in(data, self._arena)) for ticket, data in self._returned]
        self._returned.clear()
        return jobs

    def _deadline(self, worker: _Worker) -> float:
        if not worker.jobs or worker.is_overdue:
            return math.inf
        return worker.since + min(self._time_limit, PATIENCE_SECONDS if len(worker.jobs) > 1 else math.inf)

    def _milliseconds_to_wait(self) -> float:
        deadline = min(map(self._deadline, self._workers.values()), default=math.inf)
        return 1000 * min(max(0, deadline - time.monotonic()), self._source.seconds_between_checks)

    def _watch_clock(self) -> None:
        now = time.monotonic()
        for worker in [worker for worker in self._workers.values() if self._deadline(worker) <= now]:
            self._returned.extendleft(worker.take_back())
            worker.depth = 1
            # This thread may be what was late.
            unread = select.poll()
            unread.register(worker.reports, select.POLLIN)
            if worker.jobs and now - worker.since >= self._time_limit and not unread.poll(0):
                worker.is_overdue = True
                worker.kill()

    def _feed(self) -> None:
        workers = sorted(self._workers.values(), key=lambda worker: len(worker.jobs))
        for place, worker in enumerate(workers):
            # One that is half full needs no system call yet.
            while worker.depth and 2 * len(worker.jobs) <= worker.depth and not worker.is_overdue:
                share = math.ceil((len(self._returned) + self._source.waiting()) / (len(workers) - place))
                if not (count := min(share, worker.depth - len(worker.jobs))):
                    break
                if jobs := self._take(count):
                    worker.give(jobs)
                    break
        if len(workers) < self._size:
            unserved = len(self._returned) + self._source.waiting() - sum(not worker.depth for worker in workers)
            for _ in range(min(unserved, self._size - len(workers))):
                worker = _Worker(self._arena)
                self._workers[worker.reports] = worker
                self._poll.register(worker.reports, select.POLLIN)

    def _take(self, count: int) -> list[tuple[Any, bytes]]:
        jobs = [self._returned.popleft() for _ in range(min(count, len(self._returned)))]
        for ticket, job in self._source.take(count - len(jobs)):
            if len(data := marshal.dumps(job)) > SLOT_BYTES:
                self._arena.view(block := self._arena.allocate(len(data)))[: len(data)] = data
                data = marshal.dumps(block)
            jobs.append((ticket, data))
        return jobs

    def _read(self, worker: _Worker) -> None:
        if not (data := os.read(worker.reports, 1 << 16)):
            return self._replace(worker)
        unread, start, longest = worker.unread, 0, 1e-6
        unread += data
        worker.since = time.monotonic()
        while start + REPORT.size <= len(unread):
            length, seconds = REPORT.unpack_from(unread, start)
            if (end := start + REPORT.size + length) > len(unread):
                break
            start, longest = end, max(longest, seconds)
            if length:
                worker.first_slot += 1
                self._source.finish(worker.jobs.popleft()[0], marshal.loads(unread[end - length : end]))
        del unread[:start]
        worker.depth = max(1, min(SLOTS, 2 * worker.depth, int(_LEAD_SECONDS / longest)))
        if len(worker.jobs) > 4 * worker.depth:
            self._returned.extendleft(worker.take_back())

    def _replace(self, worker: _Worker) -> None:
        """The next feeding starts its successor."""
        self._poll.unregister(worker.reports)
        del self._workers[worker.reports]
        status = worker.bury()
        self._returned.extendleft(worker.take_back())
        _close(worker.starts)
        self._arena.reclaim(worker.process.pid)
        self._arena.free(worker.block)
        self._failed_starts = 0 if worker.depth else self._failed_starts + 1
        if self._failed_starts == _STARTS:
            raise BrokenExecutor(f"a worker {_fate(status)} as it started; its own message should be above")
        for ticket, _ in worker.jobs:
            if worker.is_overdue:
                error: WorkerCrashed = TimeLimitExceeded(
                    f"the task was killed at its time_limit of {self._time_limit} s"
                )
            else:
                error = WorkerCrashed(f"the task's worker, process {worker.process.pid}, {_fate(status)}")
            self._source.finish(ticket, failure(pack_error(error)))

    def _dismiss(self) -> None:
        for worker in self._workers.values():
            _close(worker.starts)
            if worker.jobs or not worker.depth:
                worker.kill()
        deadline = time.monotonic() + _EXIT_SECONDS
        for worker in self._workers.values():
            exited = os.WEXITED | os.WNOHANG | os.WNOWAIT
            while not os.waitid(os.P_PID, worker.process.pid, exited) and time.monotonic() < deadline:
                time.sleep(0.002)
            worker.bury()
            self._arena.free(worker.block)


# The ends of pipes whose closing ends a worker, and which a forked child must not keep open.
_held: set[int] = set()


def _close(end: int) -> None:
    _held.remove(end)
    os.close(end)


def _let_go() -> None:
    while _held:
        os.close(_held.pop())


os.register_at_fork(after_in_child=_let_go)
