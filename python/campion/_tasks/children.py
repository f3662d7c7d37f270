"""What a running task can call."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from .arena import Arena
from .functions import kept_pickle
from .parcels import Child, ChildJob, Parcel, discard, pack

Result = TypeVar("Result")
_lock = threading.Lock()


class Parent:
    """The task that this worker runs."""

    current: "Parent | None" = None

    def __init__(self, arena: Arena) -> None:
        self.arena = arena
        self.children: list[ChildJob] = []
        self.stops = False

    def pack(self, value: object) -> tuple[Parcel, list[int]]:
        parcel, awaited = pack(value, self.arena)
        if awaited and not all(isinstance(it, Child) and it._siblings is self.children for it in awaited):
            discard([parcel], self.arena)
            raise TypeError("a task can pass on only the children that it has itself made with campion.submit")
        return parcel, awaited and [child._number for child in awaited]


def _parent(call: str) -> Parent:
    if Parent.current is None:
        raise RuntimeError(f"campion.{call} is for use inside a task; elsewhere, call the executor's {call}")
    return Parent.current


def submit(function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Child[Result]:
    """Adds a child to the running task, with its arguments as they are now. It starts if its parent returns."""
    parent, kept = _parent("submit"), kept_pickle(function)
    job = kept, *parent.pack((None if kept else function, args, kwargs))
    with _lock:
        child: Child[Result] = Child(parent.children)
        parent.children.append(job)
    return child


def stop() -> None:
    """Stops the executor once the running task has returned, and its result has been given out."""
    _parent("stop").stops = True
