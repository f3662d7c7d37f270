"""Rank 0 has the futures. It feeds its own workers through shared memory, and pushes the overflow to a pool.

Short tasks go in bundles, since a trip through the pool costs as much as a dozen of them.
"""

import math
from collections import deque

from .agent import CHILD_PRIORITY, Errand, Pools, Report, Taker
from .arena import Arena
from .crew import PATIENCE_SECONDS, Bell, Crew
from .failures import WorkerCrashed, pack_error
from .graph import Graph, Task
from .identity import id_of_child, random_id
from .parcels import Job, Outcome, Parcel, discard, failure
from .pool import ENDED, RESULT, SUBMITTED

_BUNDLE_JOBS, _BUNDLE_BYTES = 256, 256 << 10
_STOPPED = "a rank has stopped the pool; its message should be above"


def _bytes_in(job: Job) -> int:
    return len(job[0] or b"") + sum(it[1] if isinstance(it, tuple) else len(it) for it in (job[1], *job[2]))


def _parcels_in(outcome: Outcome | None, job: Job | None) -> list[Parcel | None]:
    return ([outcome[0], *(child[1] for child in outcome[3])] if outcome else []) + ([job[1], *job[2]] if job else [])


class Spreader:
    """A source of jobs for rank 0's crew."""

    seconds_between_checks = 0.1

    def __init__(self, graph: Graph, arena: Arena, bell: Bell, pools: Pools) -> None:
        self._graph, self._arena, self._bell = graph, arena, bell
        self._terms, self._pool, self._mail = pools
        self._pushes, self._bundle_size = 0, 1
        # Each bundle's tasks that have not been reported, by their places.
        self._in_pool: dict[int, dict[int, Task]] = {}
        self._returned: deque[tuple[Task, Job]] = deque()
        # Bundles' ids, each with a report or with the reason for its failure.
        self._arrived: deque[tuple[int, Report | bytes]] = deque()
        # The same of children that have overtaken their parents.
        self._early: dict[int, Report | bytes] = {}
        self._taker = Taker(self._pool, arena, bell, self._reclaim)
        self._errands = [self._taker, Errand(self._listen, bell), Errand(self._read_mail, bell)]

    def run(self) -> None:
        try:
            Crew(self, self._arena, self._bell, self._terms.workers, self._terms.time_limit).run()
        finally:
            self._pool.stop()
            self._mail.stop()
            self._taker.close()
            for errand in self._errands:
                errand.thread.join()
            self._pool.free()
            self._mail.free()
        for errand in self._errands:
            errand.check()
        if not self._graph.is_over():
            raise RuntimeError(_STOPPED)

    def _reclaim(self, id: int, jobs: list[Job]) -> None:
        self._arrived.append((id, (id, [(place, None, job) for place, job in enumerate(jobs)], 0.0)))
        self._pool.finish(None, self._arena)

    def _listen(self) -> None:
        while (news := self._pool.next_result(self._arena))[0] != ENDED:
            what, id, content = news
            if what != RESULT or content:
                self._arrived.append((id, content))
                self._bell.ring()

    def _read_mail(self) -> None:
        while letter := self._mail.take(self._arena):
            self._arrived += [(report[0], report) for report in letter[1]]
            self._bell.ring()
            self._mail.finish(None, self._arena)

    def is_over(self) -> bool:
        return self._graph.is_over() or any(errand.has_ended for errand in self._errands) or self._pool.is_stopped()

    def waiting(self) -> int:
        return len(self._returned) + self._graph.waiting()

    def take(self, count: int) -> list[tuple[Task, Job]]:
        jobs = [self._returned.popleft() for _ in range(min(count, len(self._returned)))]
        return jobs + self._graph.take(count - len(jobs))

    def finish(self, task: Task, outcome: Outcome) -> None:
        self._graph.finish(task, outcome)

    def tend(self, crew: Crew) -> None:
        if self._arrived:
            # For the crew to look at what these bring.
            self._bell.ring()
        for _ in range(len(self._arrived)):
            if not self._graph.is_stopped:
                self._deliver(*self._arrived.popleft())
        if crew.is_stuck():
            self._returned += crew.take_back()
        # Only what is outside the pool can be cancelled.
        window, idle = 2 * (self._pool.size - 1) * self._terms.workers, crew.idle()
        while len(self._in_pool) < window and self.waiting() > idle and not self._graph.is_stopped:
            self._push()
        if self._in_pool and self.waiting() < idle and not self._arrived:
            self._taker.ask()

    def _push(self) -> None:
        share = math.ceil(self.waiting() / (self._pool.size * self._terms.workers))
        tasks: dict[int, Task] = {}
        jobs: list[Job] = []
        room = _BUNDLE_BYTES
        while room > 0 and len(jobs) < min(share, self._bundle_size) and (taken := self.take(1)):
            tasks[len(jobs)], job = taken[0]
            jobs.append(job)
            room -= _bytes_in(job)
        if jobs:
            self._pushes += 1
            self._in_pool[id := random_id()] = tasks
            priority = -(self._pushes % 2**31) if tasks[0].call else CHILD_PRIORITY
            self._pool.push(id, priority, jobs, self._arena, SUBMITTED)

    def _deliver(self, id: int, news: Report | bytes) -> None:
        if (tasks := self._in_pool.get(id)) is None:
            self._early[id] = news
            return
        if isinstance(news, bytes):
            reason = news.decode(errors="replace") or "the task was lost with the ranks that held it"
            news = id, [(place, failure(pack_error(WorkerCrashed(reason))), None) for place in tasks], 0.0
        _, entries, seconds = news
        if seconds:
            fitting = int(sum(bool(outcome) for _, outcome, _ in entries) * PATIENCE_SECONDS / seconds)
            self._bundle_size = max(1, min(_BUNDLE_JOBS, 2 * self._bundle_size, fitting))
        for place, outcome, job in entries:
            if not (task := tasks.pop(place, None)):
                # Its bundle has run again, after a rank's death.
                discard(_parcels_in(outcome, job), self._arena)
            elif job:
                self._returned.append((task, job))
            elif outcome:
                for number, child in enumerate(self._graph.finish(task, outcome)):
                    if outcome[3][number][1] is None:
                        self._expect(id_of_child(id + place, number), child)
        if not tasks:
            del self._in_pool[id]

    def _expect(self, id: int, child: Task) -> None:
        self._in_pool[id] = {0: child}
        if id in self._early:
            self._arrived.append((id, self._early.pop(id)))
            self._bell.ring()
