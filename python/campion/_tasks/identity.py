"""What a journal knows a task by, which must be the same in every run of a program."""

import hashlib
import os
from collections import Counter
from concurrent.futures import Future
from types import CodeType, SimpleNamespace

import cloudpickle


class _Digester(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out what differs between runs: the order of sets, cloudpickle's random names, and line numbers."""

    def persistent_id(self, value: object) -> object:
        if isinstance(value, Future):
            return _digest(value.result())
        if isinstance(value, set | frozenset) and type(value) in (set, frozenset):
            return b"".join(sorted(map(_digest, value)))
        if isinstance(value, CodeType):
            return _digest((value.co_code, value.co_consts, value.co_names))
        if isinstance(value, type) and (value.__module__ == "__main__" or "<" in value.__qualname__):
            return value.__qualname__
        return None


def _digest(value: object) -> bytes:
    state = hashlib.sha256()
    digester = _Digester(SimpleNamespace(write=state.update), 5, buffer_callback=lambda it: state.update(it.raw()))
    digester.dump(value)
    return state.digest()


def _id(digest: bytes, number: int) -> int:
    return int.from_bytes(hashlib.sha256(digest + b"%d" % number).digest()[:8], "little") >> 1


def id_of_child(parent: int, number: int) -> int:
    return _id(parent.to_bytes(8, "little"), number)


def random_id() -> int:
    return int.from_bytes(os.urandom(8), "little") >> 1


class Ids:
    """Ids for submitted calls. They follow from the call and the number of equal ones before it."""

    def __init__(self) -> None:
        self._counts: Counter[bytes] = Counter()

    def of(self, call: object) -> int:
        digest = _digest(call)
        self._counts[digest] += 1
        return _id(digest, self._counts[digest])
