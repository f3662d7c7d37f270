"""Campion from Python: an executor for tasks, and what Campion adds to mpi4py.

A wheel imports this as the interpreter starts, so each name is loaded only when it is first used.
"""

from . import _hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._mpi.departures import Failed as Failed
    from ._mpi.departures import Finalized as Finalized
    from ._mpi.departures import Revoked as Revoked
    from ._mpi.departures import finalized as finalized
    from ._mpi.messages import Interrupt as Interrupt
    from ._mpi.messages import isend_with_id as isend_with_id
    from ._mpi.messages import peek as peek
    from ._mpi.messages import recv_until as recv_until
    from ._mpi.messages import recv_with_id as recv_with_id
    from ._mpi.messages import send_with_id as send_with_id
    from ._mpi.operations import Operation as Operation
    from ._mpi.operations import private as private
    from ._mpi.operations import start as start
    from ._tasks.children import stop as stop
    from ._tasks.children import submit as submit
    from ._tasks.executor import Executor as Executor
    from ._tasks.failures import Stopped as Stopped
    from ._tasks.failures import TimeLimitExceeded as TimeLimitExceeded
    from ._tasks.failures import WorkerCrashed as WorkerCrashed
    from ._tasks.parcels import Child as Child
else:
    _HOMES = {
        "_mpi.departures": "Failed Finalized Revoked finalized",
        "_mpi.messages": "Interrupt isend_with_id peek recv_until recv_with_id send_with_id",
        "_mpi.operations": "Operation private start",
        "_tasks.children": "stop submit",
        "_tasks.executor": "Executor",
        "_tasks.failures": "Stopped TimeLimitExceeded WorkerCrashed",
        "_tasks.parcels": "Child",
    }

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names.split():
                globals()[name] = getattr(__import__(f"{__name__}.{home}", fromlist=[name]), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return " ".join(_HOMES.values()).split()


_hook.install()
