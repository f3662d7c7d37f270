"""Tasks go through a pool, in which each rank is an agent with workers of its own.

Rank 0 has the futures. It pushes a task once that waits for no other. An agent pushes such children itself, so
their arguments never pass through rank 0.
"""

import base64
import contextlib
import threading
import zlib
from collections import deque
from collections.abc import Callable
from concurrent.futures import BrokenExecutor

from .arena import Arena
from .crew import Bell, Crew
from .failures import WorkerCrashed, pack_error
from .graph import Graph, Task
from .identity import Ids, id_of_child
from .parcels import ChildJob, Job, Outcome, discard, failure
from .pool import CHILD, ENDED, REASON_LIMIT, RESULT, SUBMITTED, Pool

_ERROR_MARK = b"Python:"
_CHILD_PRIORITY = 1
_STOPPED = "a rank has stopped the pool; its message should be above"


class _Errand:
    """A thread that rings a bell when it has ended."""

    def __init__(self, work: Callable[[], None], bell: Bell) -> None:
        self.has_ended = False
        self._error: BaseException | None = None
        self.thread = threading.Thread(target=self._run, args=(work, bell), name="campion-pool", daemon=True)
        self.thread.start()

    def _run(self, work: Callable[[], None], bell: Bell) -> None:
        try:
            work()
        except BaseException as error:  # noqa: BLE001 - `check` raises it
            self._error = error
        self.has_ended = True
        bell.ring()

    def check(self) -> None:
        if self._error:
            raise self._error


class _Agent:
    """A source of jobs for a rank's crew. A thread of its own waits in the pool for each."""

    seconds_between_checks = 0.1

    def __init__(self, pool: Pool) -> None:
        self._pool, self._arena, self._bell = pool, Arena(), Bell()
        self._free_slots = threading.Semaphore(pool.terms.workers)
        self._taken: deque[tuple[int, Job]] = deque()
        self._running: set[int] = set()
        self._taker = _Errand(self._take_all, self._bell)

    def _take_all(self) -> None:
        while self._free_slots.acquire() and (task := self._pool.take(self._arena)):
            self._taken.append(task)
            self._bell.ring()

    def run(self) -> None:
        """If this rank cannot run tasks, the whole pool stops."""
        try:
            Crew(self, self._arena, self._bell, self._pool.terms.workers, self._pool.terms.time_limit).run()
        finally:
            self._pool.stop()
            self._abandon()
        self._taker.check()

    def _abandon(self) -> None:
        """The pool ends only once no agent has a task."""
        while True:
            self.take(len(self._taken))
            for id in self._running.copy():
                with contextlib.suppress(RuntimeError):
                    self.finish(id, failure(pack_error(BrokenExecutor(_STOPPED))))
            if self._taker.has_ended:
                return
            self._bell.wait()

    def waiting(self) -> int:
        return len(self._taken)

    def take(self, count: int) -> list[tuple[int, Job]]:
        jobs = [self._taken.popleft() for _ in range(min(count, len(self._taken)))]
        self._running.update(id for id, _ in jobs)
        return jobs

    def is_over(self) -> bool:
        return self._taker.has_ended or self._pool.is_stopped()

    def finish(self, id: int, outcome: Outcome) -> None:
        self._running.remove(id)
        try:
            self._pool.select(id)
            self._report(id, outcome)
        except RuntimeError as error:
            # Such as children for which there is no room. If the journal is what has failed, the task may have
            # gone back already, and the taker has the pool's own error.
            with contextlib.suppress(RuntimeError):
                self._pool.fail(str(error).encode())
        finally:
            self._free_slots.release()

    def _report(self, id: int, outcome: Outcome) -> None:
        result, error, awaited, children, stops = outcome
        # Unlike a result, a failure is run again on resuming.
        if error and len(reason := _ERROR_MARK + base64.b85encode(zlib.compress(error))) <= REASON_LIMIT:
            return self._pool.fail(reason)
        left: list[ChildJob] = []
        for number, (kept, parcel, elders) in enumerate(children):
            if not elders:
                self._pool.push(id_of_child(id, number), _CHILD_PRIORITY, (kept, parcel, []), self._arena, CHILD)
            left.append((kept, parcel, elders) if elders else (None, None, []))
        self._pool.finish((result, error, awaited, left, stops), self._arena)


def serve(pool: Pool) -> None:
    """Runs the pool's tasks until it ends."""
    _Agent(pool).run()


def _error_of(reason: bytes) -> bytes:
    if reason.startswith(_ERROR_MARK):
        return zlib.decompress(base64.b85decode(reason.removeprefix(_ERROR_MARK)))
    return pack_error(WorkerCrashed(reason.decode(errors="replace") or "the task was lost with the ranks that held it"))


class Spreader:
    """Rank 0's part."""

    def __init__(self, graph: Graph, arena: Arena, bell: Bell, pool: Pool) -> None:
        self._graph, self._arena, self._bell, self._pool = graph, arena, bell, pool
        self._ids = Ids(pool.terms.journal is not None)
        self._pushes = 0
        self._in_pool: dict[int, Task] = {}
        self._arrived: deque[tuple[int, Outcome]] = deque()
        # Outcomes from a journal, of tasks that this run has not come to yet.
        self._early: dict[int, Outcome] = {}

    def run(self) -> None:
        errands = [_Errand(work, self._bell) for work in (lambda: serve(self._pool), self._listen)]
        # Only what is outside the pool can be cancelled.
        window = 2 * self._pool.size * self._pool.terms.workers
        try:
            while not (self._graph.is_over() or any(errand.has_ended for errand in errands)):
                if self._arrived:
                    self._deliver(*self._arrived.popleft())
                elif self._graph.waiting() and len(self._in_pool) < window:
                    for task, job in self._graph.take(1):
                        self._push(task, job)
                else:
                    self._bell.wait()
        finally:
            self._pool.stop()
            for errand in errands:
                errand.thread.join()
            self._pool.free()
        for errand in errands:
            errand.check()
        if not self._graph.is_over():
            raise RuntimeError(_STOPPED)

    def _listen(self) -> None:
        while (news := self._pool.next_result(self._arena))[0] != ENDED:
            what, id, content = news
            self._arrived.append((id, content if what == RESULT else failure(_error_of(content))))
            self._bell.ring()

    def _push(self, task: Task, job: Job) -> None:
        try:
            task.id = task.id or self._ids.of(task.call)
        except Exception as error:  # noqa: BLE001 - it goes to the future
            self._graph.finish(task, failure(pack_error(error)))
        else:
            if self._expect(task):
                self._pushes += 1
                priority = -(self._pushes % 2**31) if task.call else _CHILD_PRIORITY
                return self._pool.push(task.id, priority, job, self._arena, SUBMITTED)
        discard([job[1], *job[2]], self._arena)

    def _expect(self, task: Task) -> bool:
        """Whether its outcome is still to come."""
        self._in_pool[task.id] = task
        if outcome := self._early.pop(task.id, None):
            self._arrived.append((task.id, outcome))
        return outcome is None

    def _deliver(self, id: int, outcome: Outcome) -> None:
        if not (task := self._in_pool.pop(id, None)):
            self._early[id] = outcome
            return
        for number, (child, (_, parcel, _)) in enumerate(zip(self._graph.finish(task, outcome), outcome[3])):
            child.id = id_of_child(id, number)
            if parcel is None:
                self._expect(child)
