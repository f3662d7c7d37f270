"""A graph that records its tasks' outcomes, and gives those of earlier runs in place of running the tasks.

A pool of this process alone does the writing: each record is the result of an empty task. So the journal holds no
work to do, and only what this run asks for runs.
"""

import importlib.util
import io
import sys
import tempfile
import warnings
from collections.abc import Callable
from typing import Any

import cloudpickle

from .arena import Arena
from .failures import pack_error, unpack_error
from .graph import Graph, Task
from .identity import Ids, id_of_child, random_id
from .parcels import Job, Outcome, Parcel, Unpickler, discard, failure, unpack
from .pool import INDEPENDENT, Pool, decode

# Raise it when outcomes or parcels change, or a name of this package that their pickles hold.
_FORMAT = 1
_TAG = (
    f"campion {_FORMAT}, {sys.implementation.cache_tag}, bytecode {importlib.util.MAGIC_NUMBER.hex()}, "
    f"{sys.byteorder}-endian, cloudpickle {cloudpickle.__version__}\n"
).encode()
_ID_BYTES = 8


def _own_class(module: object, name: str, tracking_id: str) -> type | None:
    """For a class that this run has not sent, `__main__`'s of the same name."""
    if module != "__main__" or tracking_id in cloudpickle.cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID:
        return None
    found = getattr(sys.modules["__main__"], name, None)
    return found if isinstance(found, type) and found.__module__ == "__main__" else None


class _Unpickler(Unpickler):
    """cloudpickle knows a class by a name that is random in each run, and would make copies."""

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if not module.startswith("cloudpickle"):
            return found
        if name == "_make_skeleton_class":
            return lambda *args: _own_class(args[3].get("__module__"), args[1], args[4]) or found(*args)
        if name == "_make_skeleton_enum":
            return lambda *args: _own_class(args[4], args[2], args[5]) or found(*args)
        if name == "_class_setstate":
            # The program's class keeps its present methods.
            return lambda it, state: it if _own_class(it.__module__, it.__name__, "") is it else found(it, state)
        return found


class JournaledGraph(Graph):
    def __init__(self, arena: Arena, wake: Callable[[], None], folder: str, open_pool: Callable[..., Pool]) -> None:
        super().__init__(arena, wake)
        self._ids = Ids()
        # The offset and length of each earlier outcome in the stash, where it stays until it is asked for.
        self._earlier: dict[int, tuple[int, int]] = {}
        self._pool = open_pool(journal=folder, results=True)
        try:
            self._pool.hold()
            self._stash = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 - `abandon` closes it
            foreign = self._read()
        except BaseException:
            self._close_pool()
            raise
        if foreign:
            warnings.warn(
                f"{foreign} results in the journal {folder} are of another Python or release than this "
                f"({_TAG.decode().strip()}), so their tasks run again",
                stacklevel=3,
            )

    def _read(self) -> int:
        """Gives the number of records that it cannot use."""
        foreign = 0
        for _ in range(self._pool.resumed()):
            if (record := self._pool.next_bytes()[2])[: len(_TAG)] == _TAG:
                id, outcome = record[len(_TAG) : len(_TAG) + _ID_BYTES], record[len(_TAG) + _ID_BYTES :]
                self._earlier[int.from_bytes(id, "little")] = self._stash.tell(), len(outcome)
                self._stash.write(outcome)
            else:
                foreign += 1
        self._stash.flush()
        return foreign

    def take(self, count: int) -> list[tuple[Task, Job]]:
        jobs: list[tuple[Task, Job]] = []
        while len(jobs) < count and not self.is_stopped and (taken := super().take(1)):
            task, job = taken[0]
            if outcome := self._known_outcome(task):
                discard([job[1], *job[2]], self._arena)
                self._pass_on(task, outcome)
            else:
                jobs += taken
        return jobs

    def _known_outcome(self, task: Task) -> Outcome | None:
        try:
            task.id = task.id or self._ids.of(task.call)
        except Exception as error:  # noqa: BLE001 - it goes to the future
            return failure(pack_error(error))
        if not (place := self._earlier.pop(task.id, None)):
            return None
        self._stash.seek(place[0])
        outcome: Outcome = decode(memoryview(self._stash.read(place[1])), self._arena)
        return outcome

    def finish(self, task: Task, outcome: Outcome) -> list[Task]:
        """A failure is not recorded, so its task runs again."""
        if not outcome[1]:
            self._pool.push(random_id(), 0, None, self._arena, INDEPENDENT)
            self._pool.take_unread()
            self._pool.record(_TAG + task.id.to_bytes(_ID_BYTES, "little"), outcome, self._arena)
            # The pool would keep it until it is read.
            self._pool.next_bytes()
        return self._pass_on(task, outcome)

    def _pass_on(self, task: Task, outcome: Outcome) -> list[Task]:
        children = super().finish(task, outcome)
        for number, child in enumerate(children):
            child.id = id_of_child(task.id, number)
        return children

    def _unpack(self, parcel: Parcel, results: Any) -> Any:
        return unpack(parcel, self._arena, results, _Unpickler)

    def _unpack_error(self, error: bytes) -> BaseException:
        return unpack_error(error, lambda data: _Unpickler(io.BytesIO(data)).load())

    def abandon(self, error: BaseException | None) -> None:
        try:
            super().abandon(error)
        finally:
            self._stash.close()
            self._close_pool()

    def _close_pool(self) -> None:
        self._pool.stop()
        self._pool.free()
