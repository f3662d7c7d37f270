"""A rank other than 0 takes bundles of jobs from a pool, runs them on its own workers, and reports to rank 0.

A bundle's result is its report. What a slow job would hold up goes ahead by mail: a second pool, from which only
rank 0 takes.
"""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from .arena import Arena
from .crew import PATIENCE_SECONDS, Bell, Crew
from .identity import id_of_child, random_id
from .parcels import ChildJob, Job, Outcome
from .pool import CHILD, INDEPENDENT, Pool

CHILD_PRIORITY = 1
# A job's place in its bundle, and its outcome or else the job itself, which has not begun.
Entry = tuple[int, Outcome | None, Job | None]
# The bundle's id, its entries, and the seconds that it has been in hand.
Report = tuple[int, list[Entry], float]


class Terms(NamedTuple):
    """What all ranks of an executor have alike."""

    workers: int
    time_limit: float | None
    # A journal needs the arguments of children, so they go to rank 0.
    has_journal: bool


class Pools(NamedTuple):
    terms: Terms
    work: Pool
    mail: Pool


class Errand:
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


class Taker(Errand):
    """Waits in the pool for one bundle each time that it is asked."""

    def __init__(self, pool: Pool, arena: Arena, bell: Bell, receive: Callable[[int, list[Job]], None]) -> None:
        self._asked, self._is_closing = threading.Event(), False

        def take_all() -> None:
            while (self._is_closing or self._asked.wait()) and (bundle := pool.take(arena)):
                receive(*bundle)
                self._asked.clear()
                bell.ring()

        super().__init__(take_all, bell)

    def ask(self) -> None:
        if not self._asked.is_set():
            self._asked.set()

    def close(self) -> None:
        """The pool ends only once all agents wait in it."""
        self._is_closing = True
        self._asked.set()


class _Bundle:
    def __init__(self, id: int, size: int) -> None:
        self.id, self.size, self.unsettled = id, size, size
        self.entries: list[Entry] = []
        self.taken = self.reported = time.monotonic()

    def report(self) -> Report:
        entries, self.entries, self.reported = self.entries, [], time.monotonic()
        return self.id, entries, self.reported - self.taken


class _Agent:
    """A source of jobs for a rank's crew."""

    seconds_between_checks = 0.1

    def __init__(self, pools: Pools) -> None:
        self._terms, self._pool, self._mail = pools
        self._arena, self._bell = Arena(), Bell()
        self._bundles: dict[int, _Bundle] = {}
        self._taken: deque[tuple[int, list[Job]]] = deque()
        self._jobs: deque[tuple[tuple[_Bundle, int], Job]] = deque()
        self._taker = Taker(self._pool, self._arena, self._bell, lambda *bundle: self._taken.append(bundle))

    def run(self) -> None:
        """If this rank cannot run tasks, the whole pool stops."""
        try:
            Crew(self, self._arena, self._bell, self._terms.workers, self._terms.time_limit).run()
        finally:
            self._pool.stop()
            self._abandon()
        self._taker.check()

    def _abandon(self) -> None:
        """The pool ends only once no agent has a bundle."""
        self._taker.close()
        while True:
            self._open_bundles()
            while self._bundles:
                with contextlib.suppress(RuntimeError):
                    self._pool.select(id := self._bundles.popitem()[0])
                    self._pool.finish((id, [], 0.0), self._arena)
            if self._taker.has_ended:
                return
            self._bell.wait()

    def _open_bundles(self) -> None:
        while self._taken:
            id, jobs = self._taken.popleft()
            bundle = self._bundles[id] = _Bundle(id, len(jobs))
            self._jobs += [((bundle, place), job) for place, job in enumerate(jobs)]

    def waiting(self) -> int:
        self._open_bundles()
        return len(self._jobs)

    def take(self, count: int) -> list[tuple[tuple[_Bundle, int], Job]]:
        return [self._jobs.popleft() for _ in range(min(count, len(self._jobs)))]

    def is_over(self) -> bool:
        return self._taker.has_ended or self._pool.is_stopped()

    def tend(self, crew: Crew) -> None:
        if crew.is_stuck():
            for (bundle, place), job in crew.take_back() + self.take(self.waiting()):
                self._settle(bundle, (place, None, job))
        late = time.monotonic() - 2 * PATIENCE_SECONDS
        for bundle in self._bundles.values():
            if bundle.entries and bundle.reported < late:
                self._mail.push(random_id(), 0, bundle.report(), self._arena, INDEPENDENT)
        if self.waiting() < crew.idle() and len(self._bundles) <= self._terms.workers:
            self._taker.ask()
        holds_some_up = self._jobs or any(it.entries or it.unsettled > 1 for it in self._bundles.values())
        self.seconds_between_checks = PATIENCE_SECONDS if holds_some_up else _Agent.seconds_between_checks

    def finish(self, ticket: tuple[_Bundle, int], outcome: Outcome) -> None:
        self._settle(ticket[0], (ticket[1], outcome, None))

    def _settle(self, bundle: _Bundle, entry: Entry) -> None:
        bundle.unsettled -= 1
        if bundle.unsettled:
            return bundle.entries.append(entry)
        del self._bundles[bundle.id]
        try:
            self._pool.select(bundle.id)
            # A larger bundle may report a job twice, if its rank dies, and would then push its children twice.
            if entry[1] and bundle.size == 1 and not self._terms.has_journal:
                entry = 0, self._push_children(bundle.id, entry[1]), None
            bundle.entries.append(entry)
            self._pool.finish(bundle.report(), self._arena)
        except RuntimeError as error:
            # Such as children for which there is no room. If the pool is what has failed, the bundle may have
            # gone back already, and the taker has the pool's own error.
            with contextlib.suppress(RuntimeError):
                self._pool.fail(str(error).encode())

    def _push_children(self, id: int, outcome: Outcome) -> Outcome:
        """Those that wait for no other, whose arguments then need not pass through rank 0."""
        result, error, awaited, children, stops = outcome
        left: list[ChildJob] = []
        for number, (kept, parcel, elders) in enumerate(children):
            if not elders:
                self._pool.push(id_of_child(id, number), CHILD_PRIORITY, [(kept, parcel, [])], self._arena, CHILD)
            left.append((kept, parcel, elders) if elders else (None, None, []))
        return result, error, awaited, left, stops


def serve(pools: Pools) -> None:
    """Runs an executor's tasks until it ends."""
    with contextlib.ExitStack() as stack:
        stack.callback(pools.mail.free)
        stack.callback(pools.work.free)
        _Agent(pools).run()
