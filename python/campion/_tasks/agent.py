"""A rank other than 0 takes bundles of jobs from a pool, runs them on its own workers, and reports to rank 0.

A bundle's result is its report. What a slow job would hold up goes ahead by mail: a second pool, from which only
rank 0 takes. Children stay here, as bundles of one that are reported by mail, unless they have to wait.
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
from .pool import CHILD, INDEPENDENT, SUBMITTED, Pool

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
    # Where ranks may die, the pool must hold every child.
    survives: bool = True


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
        # Children, oldest first, and the reports of those that have run.
        self._children: deque[tuple[tuple[_Bundle, int], Job]] = deque()
        self._reports: list[Report] = []
        self._mailed = 0.0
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
        return len(self._jobs) + len(self._children)

    def take(self, count: int) -> list[tuple[tuple[_Bundle, int], Job]]:
        """The newest children first, which keeps a tree's queue short."""
        return [self._jobs.popleft() if self._jobs else self._children.pop() for _ in range(min(count, self.waiting()))]

    def is_over(self) -> bool:
        return self._taker.has_ended or self._pool.is_stopped()

    def tend(self, crew: Crew) -> None:
        late = (now := time.monotonic()) - PATIENCE_SECONDS
        if crew.is_stuck():
            for ticket, job in crew.take_back() + self.take(self.waiting()):
                self._give_up(ticket, job)
        while self._children and self._children[0][0][0].taken < late:
            self._give_up(*self._children.popleft())
        has_room = self.waiting() < crew.idle()
        letter = [it.report() for it in self._bundles.values() if it.entries and it.reported < late - PATIENCE_SECONDS]
        if has_room and len(self._bundles) <= self._terms.workers:
            self._taker.ask()
        if letter or (self._reports and (has_room or self._mailed < late)):
            self._mail.push(random_id(), 0, letter + self._reports, self._arena, INDEPENDENT)
            self._reports, self._mailed = [], now
        holds_some_up = self._reports or any(it.entries or it.unsettled > 1 for it in self._bundles.values())
        self.seconds_between_checks = (
            PATIENCE_SECONDS if holds_some_up or self.waiting() else _Agent.seconds_between_checks
        )

    def _give_up(self, ticket: tuple[_Bundle, int], job: Job) -> None:
        """Leaves a job that has not begun to other ranks."""
        bundle, place = ticket
        if bundle.id in self._bundles:
            self._settle(bundle, (place, None, job))
        else:
            self._pool.push(bundle.id, CHILD_PRIORITY, [job], self._arena, SUBMITTED)

    def finish(self, ticket: tuple[_Bundle, int], outcome: Outcome) -> None:
        bundle, place = ticket
        if outcome[3] and not (self._terms.survives or self._terms.has_journal):
            outcome, children = _without_free_children(bundle.id + place, outcome)
            self._children += [((_Bundle(id, 1), 0), job) for id, job in children]
        if bundle.id in self._bundles:
            self._settle(bundle, (place, outcome, None))
        else:
            self._reports.append((bundle.id, [(place, outcome, None)], 0.0))

    def _settle(self, bundle: _Bundle, entry: Entry) -> None:
        bundle.unsettled -= 1
        if bundle.unsettled:
            return bundle.entries.append(entry)
        del self._bundles[bundle.id]
        try:
            self._pool.select(bundle.id)
            # A larger bundle may report a job twice, if its rank dies, and would then push its children twice.
            if entry[1] and bundle.size == 1 and self._terms.survives and not self._terms.has_journal:
                outcome, children = _without_free_children(bundle.id, entry[1])
                entry = 0, outcome, None
                for id, job in children:
                    self._pool.push(id, CHILD_PRIORITY, [job], self._arena, CHILD)
            bundle.entries.append(entry)
            self._pool.finish(bundle.report(), self._arena)
        except RuntimeError as error:
            # Such as children for which there is no room. If the pool is what has failed, the bundle may have
            # gone back already, and the taker has the pool's own error.
            with contextlib.suppress(RuntimeError):
                self._pool.fail(str(error).encode())


def _without_free_children(id: int, outcome: Outcome) -> tuple[Outcome, list[tuple[int, Job]]]:
    """Takes out those that wait for no other, whose arguments then need not pass through rank 0."""
    result, error, awaited, children, stops = outcome
    left: list[ChildJob] = []
    free: list[tuple[int, Job]] = []
    for number, (kept, parcel, elders) in enumerate(children):
        if parcel is not None and not elders:
            free.append((id_of_child(id, number), (kept, parcel, [])))
        left.append((kept, parcel, elders) if elders else (None, None, []))
    return (result, error, awaited, left, stops), free


def serve(pools: Pools) -> None:
    """Runs an executor's tasks until it ends."""
    with contextlib.ExitStack() as stack:
        stack.callback(pools.mail.free)
        stack.callback(pools.work.free)
        _Agent(pools).run()
