"""The futures of an executor, and who waits for whom.

Any thread adds tasks. The executor's own thread does all else, so results are set and callbacks run there.
"""

import functools
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any

from .arena import Arena
from .failures import Stopped, unpack_error
from .functions import kept_pickle
from .parcels import ChildJob, Job, Outcome, Parcel, discard, pack, unpack

Call = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]


class Task:
    # Those that most tasks never set are the class's.
    kept: bytes | None = None
    # Its call's until it has run, and then its result's while that waits for children.
    parcel: Parcel | None = None
    awaited: "list[Future[Any]] | tuple[()]" = ()
    family: "Family | None" = None
    # Whether no other task takes its result.
    is_loose = True
    # In a journal.
    id = 0

    def __init__(self, call: Call | None = None) -> None:
        self.call = call
        self.future: Future[Any] = Future()


class Family:
    """A submitted task and its descendants. The future that the program has is done when they all are."""

    def __init__(self, head: Task, report: Callable[[Future[Any]], None] | None = None) -> None:
        self.head, self.report = head, report
        self.unsettled = 1
        self.value: object = None
        self.error: BaseException | None = None


def _after(pending: list[Future[Any]], action: Callable[[], None], _: object = None) -> None:
    while pending and pending[-1].done():
        pending.pop()
    if pending:
        pending[-1].add_done_callback(functools.partial(_after, pending, action))
    else:
        action()


def _error_of(future: Future[Any]) -> BaseException | None:
    return (
        CancelledError("a future among the task's arguments was cancelled")
        if future.cancelled()
        else future.exception()
    )


class Graph:
    seconds_between_checks = 3600.0

    def __init__(self, arena: Arena, wake: Callable[[], None]) -> None:
        self._arena, self._wake = arena, wake
        # Oldest first. Children and tasks that have waited go before them, newest first, which keeps a tree's queue short.
        self._submitted: deque[Task] = deque()
        self._urgent: list[Task] = []
        # Tasks whose children have given what their results lacked.
        self._answered: deque[Task] = deque()
        # Those that were submitted and are not done.
        self._open: set[Task] = set()
        self._lock = threading.Lock()
        self._refusal: BaseException | None = None
        self.is_stopped = False

    def add(self, call: Call, report: Callable[[Future[Any]], None] | None = None) -> Future[Any]:
        """`report` gets the future of each loose task of the family as it is done."""
        task = Task(call)
        if report:
            task.family = Family(task, report)
        with self._lock:
            if self._refusal:
                raise type(self._refusal)(*self._refusal.args)
            self._open.add(task)
            self._submitted.append(task)
        self._wake()
        return task.future

    def close(self, cancel: bool = False) -> None:
        with self._lock:
            self._refusal = self._refusal or RuntimeError("cannot schedule new futures after shutdown")
        for task in self._open.copy() if cancel else ():
            task.future.cancel()
        self._wake()

    def stop(self) -> None:
        self.is_stopped = True
        self.close()

    def is_over(self) -> bool:
        return self.is_stopped or (self._refusal is not None and not self._open)

    def tend(self, crew: object) -> None:
        """With one crew there is nothing to share."""

    def waiting(self) -> int:
        return len(self._urgent) + len(self._submitted)

    def take(self, count: int) -> list[tuple[Task, Job]]:
        jobs: list[tuple[Task, Job]] = []
        while len(jobs) < count and (self._urgent or self._submitted):
            task = self._urgent.pop() if self._urgent else self._submitted.popleft()
            if job := self._prepare(task):
                jobs.append((task, job))
        self._answer()
        return jobs

    def _prepare(self, task: Task) -> Job | None:
        """None if it waits for futures among its arguments, or is done without running."""
        error: BaseException | None = None
        if task.call and task.parcel is None and not task.future.cancelled():
            function, args, kwargs = task.call
            try:
                task.kept = kept_pickle(function)
                task.parcel, task.awaited = pack((None if task.kept else function, args, kwargs), self._arena)
                if task.awaited:
                    self._park(task)
                    return None
            except Exception as raised:  # noqa: BLE001 - it goes to the future
                error = raised
        if task.call and not task.future.set_running_or_notify_cancel():
            discard([task.parcel], self._arena)
            self._open.remove(task)
            return None
        inputs: list[Parcel] = []
        for future in task.awaited:
            try:
                if not (error := error or _error_of(future)):
                    parcel, awaited = pack(future.result(), self._arena)
                    inputs.append(parcel)
                    if awaited:
                        raise TypeError("a future among the task's arguments has a future in its result")
            except Exception as raised:  # noqa: BLE001 - likewise
                error = raised
        if error or task.parcel is None:
            discard([task.parcel, *inputs], self._arena)
            self._settle(task, None, error)
            return None
        return task.kept, task.parcel, inputs

    def _park(self, task: Task) -> None:
        if not all(isinstance(future, Future) for future in task.awaited):
            task.awaited = ()
            raise TypeError("a child of campion.submit cannot be an argument of an executor's task")
        once = [task]

        def release(_: object = None) -> None:
            with self._lock:
                self._urgent += once
                once.clear()
            self._wake()

        _after(list(task.awaited), release)
        if task.call:
            # It may be cancelled meanwhile.
            task.future.add_done_callback(release)

    def finish(self, task: Task, outcome: Outcome) -> list[Task]:
        """Gives the children."""
        task.parcel, error, awaited, jobs, stops = outcome
        children = self._adopt(task, jobs) if jobs else []
        task.awaited = self._futures_of(children, awaited) if awaited else ()
        if error:
            self._settle(task, None, self._unpack_error(error))
        elif awaited:
            _after(list(task.awaited), functools.partial(self._answered.append, task))
        else:
            self._answered.append(task)
        self._answer()
        if stops:
            self.stop()
        return children

    def _unpack(self, parcel: Parcel, results: Any) -> Any:
        return unpack(parcel, self._arena, results)

    def _unpack_error(self, error: bytes) -> BaseException:
        return unpack_error(error)

    def _adopt(self, parent: Task, jobs: list[ChildJob]) -> list[Task]:
        family = parent.family = parent.family or Family(parent)
        family.unsettled += len(jobs)
        children = [Task() for _ in jobs]
        for child, (kept, parcel, elders) in zip(children, jobs):
            child.kept, child.parcel, child.family = kept, parcel, family
            if elders:
                child.awaited = self._futures_of(children, elders)
                self._park(child)
        self._urgent += [child for child in reversed(children) if child.parcel and not child.awaited]
        return children

    @staticmethod
    def _futures_of(children: list[Task], numbers: list[int]) -> list[Future[Any]]:
        for number in numbers:
            children[number].is_loose = False
        return [children[number].future for number in numbers]

    def _answer(self) -> None:
        """In a loop, so that a long chain of results needs no deep stack."""
        while self._answered:
            task = self._answered.popleft()
            assert task.parcel is not None
            value = None
            if error := next(filter(None, map(_error_of, task.awaited)), None) if task.awaited else None:
                discard([task.parcel], self._arena)
            else:
                try:
                    value = self._unpack(task.parcel, task.awaited and [it.result() for it in task.awaited])
                except Exception as raised:  # noqa: BLE001 - it goes to the future
                    error = raised
            self._settle(task, value, error)

    def _settle(self, task: Task, value: object, error: BaseException | None) -> None:
        family, task.family, task.call, task.awaited = task.family, None, None, ()
        if family is None:
            self._open.remove(task)
            return _set(task.future, value, error)
        future: Future[Any] = Future() if task is family.head else task.future
        _set(future, value, error)
        if family.report:
            if task.is_loose:
                family.report(future)
        elif task is family.head:
            family.value, family.error = value, error or family.error
        elif task.is_loose:
            family.error = family.error or error
        family.unsettled -= 1
        if not family.unsettled:
            self._settle(family.head, family.value, family.error)

    def abandon(self, error: BaseException | None) -> None:
        """Ends the futures that are left: with the error that has broken the executor, or as stopped."""
        with self._lock:
            self._refusal = error or self._refusal
        while self._open:
            future = self._open.pop().future
            if not error:
                future.cancel()
            if future.running() or future.set_running_or_notify_cancel():
                future.set_exception(error or Stopped("the executor was stopped"))
        self._submitted.clear()
        self._urgent.clear()


def _set(future: Future[Any], value: object, error: BaseException | None) -> None:
    if error is None:
        future.set_result(value)
    else:
        future.set_exception(error)
