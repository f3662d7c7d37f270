"""Non-blocking operations of the user's own, written as generators."""

import itertools
from collections.abc import Generator, Sequence
from ctypes import CFUNCTYPE, c_int, c_void_p
from typing import Any, Generic, TypeVar

from mpi4py import MPI

from .calls import address, call, functions, handle

Result = TypeVar("Result")
Steps = Generator[MPI.Request | Sequence[MPI.Request] | None, None, Result]


class Operation(MPI.Request, Generic[Result]):
    """A request like any other, which also has a result."""

    _steps: Steps[Result]
    _awaited: list[MPI.Request]
    _has_ended = False
    _value: Result
    _error: BaseException | None = None
    # Freeing the request empties its own handle.
    _handle: c_void_p

    def result(self) -> Result:
        """Waits, and gives what the generator has returned or raises what it has raised."""
        try:
            self.Wait()
        except MPI.Exception:
            if self._error is None:
                raise
        if self._error is not None:
            raise self._error
        return self._value

    def _resume(self, error: MPI.Exception | None = None) -> None:
        try:
            awaited = self._steps.throw(error) if error else next(self._steps)
            self._awaited = [awaited] if isinstance(awaited, MPI.Request) else list(awaited or ())
        except StopIteration as end:
            self._value, self._has_ended = end.value, True
        except BaseException as raised:  # noqa: BLE001 - it cannot pass through C, and `result` raises it
            self._error, self._has_ended = raised, True

    def _advance(self) -> int:
        while not self._has_ended:
            try:
                # One at a time, so that an error is the request's own.
                while self._awaited and self._awaited[-1].Test():
                    self._awaited.pop()
            except MPI.Exception as error:
                self._resume(error)
                continue
            if not self._awaited:
                self._resume()
                if self._awaited or self._has_ended:
                    continue
            return MPI.SUCCESS
        if self._error is None:
            return int(functions.MPI_Grequest_complete(self._handle))
        return self._error.Get_error_code() if isinstance(self._error, MPI.Exception) else MPI.ERR_OTHER


_running: dict[int, Operation[Any]] = {}
_keys = itertools.count(1)


def _progress(key: int) -> int:
    return _running[key]._advance() if key in _running else MPI.SUCCESS


def _free(key: int) -> int:
    del _running[key]
    return MPI.SUCCESS


def _nothing(key: int, _: object) -> int:
    return MPI.SUCCESS


_Callback, _PairCallback = CFUNCTYPE(c_int, c_void_p), CFUNCTYPE(c_int, c_void_p, c_void_p)
# Progress, query, free and cancel.
_CALLBACKS = _Callback(_progress), _PairCallback(_nothing), _Callback(_free), _PairCallback(_nothing)


def start(steps: Steps[Result]) -> Operation[Result]:
    """Makes a request of a generator, which goes on whenever this rank tests, waits or blocks in MPI.

    The generator yields the request or the requests that it needs next, or None to be resumed later.
    It runs to its first yield at once, so a call of `private` there is in the order of the collectives.
    """
    operation, key = Operation[Result](), next(_keys)
    operation._steps = steps
    operation._resume()
    call("MPIX_Grequest_start_progress", *_CALLBACKS, c_void_p(key), address(operation))
    operation._handle = handle(operation)
    _running[key] = operation
    return operation


def private(comm: MPI.Intracomm) -> MPI.Intracomm:
    """A copy whose messages no other operation can see. All ranks call it in one order, and none waits. Free it."""
    copy = MPI.Intracomm()
    call("MPIX_Comm_private", handle(comm), address(copy))
    return copy
