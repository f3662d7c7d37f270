"""The executor, and the thread behind it."""

import atexit
import concurrent.futures
import operator
import os
import queue
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from types import TracebackType
from typing import Any, Literal, TypeVar

from . import job
from .agent import Terms
from .arena import Arena
from .crew import Bell, Crew
from .failures import Stopped
from .graph import Graph
from .journal import JournaledGraph
from .spread import Spreader

Result = TypeVar("Result")


class Executor(concurrent.futures.Executor):
    """Runs tasks in worker processes, which it replaces when they crash.

    With no launcher it has up to `max_workers`, by default one for each core. Under a launcher each rank has that
    many, by default one, and every rank must reach the first `Executor()`: rank 0 goes on, and the others serve it
    and exit when it does. `local=True` keeps an executor to its own rank instead.

    A task that runs for `time_limit` seconds is killed. With a `journal` folder, a task that has finished in an
    earlier run gives its result again without running.
    """

    def __init__(
        self,
        max_workers: int | None = None,
        *,
        time_limit: float | None = None,
        journal: str | os.PathLike[str] | None = None,
        local: bool = False,
    ) -> None:
        if max_workers is not None and (max_workers := operator.index(max_workers)) <= 0:
            raise ValueError("max_workers must be greater than 0")
        if time_limit is not None and not (time_limit := float(time_limit)) > 0:
            raise ValueError("time_limit must be a number of seconds above 0, or None")
        if not local:
            job.serve_unless_first()
        arena, bell = Arena(), Bell()
        graph = self._graph = (
            Graph(arena, bell.ring)
            if journal is None
            else JournaledGraph(arena, bell.ring, os.path.abspath(journal), job.open_own_pool)
        )
        pools = None if local else job.open_pools(Terms(max_workers or 1, time_limit, journal is not None))
        size = max_workers or job.cores()
        driver = Spreader(graph, arena, bell, pools) if pools else Crew(graph, arena, bell, size, time_limit)
        self._thread = _Thread(graph, arena, driver.run)
        weakref.finalize(self, graph.close).atexit = False

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        """A future anywhere in the arguments stands for its result, and the task waits for it.

        The future is done once the task's descendants are too, and fails if one fails.
        """
        return self._graph.add((fn, args, kwargs))

    def tree(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Iterator[Future[Any]]:
        """Submits a task, and gives the futures of it and its descendants as they are done, until the end or a stop.

        Children whose results go to other tasks are left out.
        """
        done: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        whole = self._graph.add((fn, args, kwargs), done.put)
        whole.add_done_callback(done.put)
        return _until(whole, done)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._graph.close(cancel_futures)
        if wait:
            self._thread.await_end()

    def stop(self) -> None:
        """Cancels the tasks that wait and kills those that run, whose futures get `Stopped`."""
        self._graph.stop()
        self._thread.await_end()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> Literal[False]:
        if isinstance(error, KeyboardInterrupt):
            self._graph.stop()
        self.shutdown()
        return False


def _until(whole: Future[Any], done: "queue.SimpleQueue[Future[Any]]") -> Iterator[Future[Any]]:
    yield from iter(done.get, whole)
    if not whole.cancelled() and not isinstance(whole.exception(), Stopped):
        whole.result()


class _Thread:
    """It has no reference to the executor, whose collection shuts it down."""

    def __init__(self, graph: Graph, arena: Arena, drive: Callable[[], None]) -> None:
        self._graph, self._process = graph, os.getpid()
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(arena, drive), name="campion-executor", daemon=True)
        atexit.register(self._at_exit)
        self._thread.start()

    def _run(self, arena: Arena, drive: Callable[[], None]) -> None:
        broken = None
        try:
            drive()
        except BaseException as error:  # noqa: BLE001 - it goes to all futures
            broken = BrokenExecutor(f"the executor cannot go on: {error}")
            broken.__cause__ = error
        try:
            self._graph.abandon(broken)
            arena.close()
        finally:
            self._ended.set()
            atexit.unregister(self._at_exit)

    def await_end(self) -> None:
        """A future's callback, and a forked child, would wait for ever."""
        if threading.current_thread() is self._thread or os.getpid() != self._process:
            return
        try:
            self._ended.wait()
        except KeyboardInterrupt:
            self._graph.stop()
            self._ended.wait()
            raise

    def _at_exit(self) -> None:
        if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
            self._graph.stop()
        self._graph.close()
        self.await_end()
