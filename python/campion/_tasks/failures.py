"""How a task fails, and how its exception travels."""

import concurrent.futures
import pickle
import traceback
from collections.abc import Callable
from typing import Any

import cloudpickle


class WorkerCrashed(RuntimeError):
    """The process that ran the task has died. The other tasks go on."""


class TimeLimitExceeded(WorkerCrashed):
    """The task was killed for running longer than the executor's `time_limit`."""


class Stopped(concurrent.futures.CancelledError):
    """The executor was stopped while the task ran."""


class RemoteTraceback(Exception):
    """The cause of a task's exception, whose text is the traceback in the worker."""


def pack_error(error: BaseException) -> bytes:
    text = "".join(traceback.format_exception(error)).rstrip() if error.__traceback__ else ""
    try:
        data = cloudpickle.dumps(error)
    except Exception:  # noqa: BLE001 - pickling runs any code, and the text is still worth having
        data = b""
    return pickle.dumps((data, repr(error), text))


def unpack_error(packed: bytes, loads: Callable[[bytes], Any] = pickle.loads) -> BaseException:
    data, summary, text = pickle.loads(packed)
    error: BaseException
    try:
        error = loads(data)
    except Exception:  # noqa: BLE001 - likewise
        error = RuntimeError(f"the task has raised {summary}, which cannot be pickled and unpickled")
    if text:
        error.__cause__ = RemoteTraceback(f"in the worker:\n{text}")
    return error
