"""Short tasks travel to other hosts in bundles, in which none harms or holds up another."""
# test: ranks=3 flags="-launcher fork -hosts a:1,b:2 --survive" env=CAMPION_TCP_INTERFACES=lo expect="all done" reject=Traceback

import os
import signal
import time
from concurrent import futures
from pathlib import Path

import campion

RANK_0 = os.getpid()


def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.002)


def occupy():
    if os.getppid() == RANK_0:
        Path("occupied").touch()
        wait_for("never")


def amid_quick_ones(executor, *call):
    """Gives its future, once all the others are right."""
    before = [executor.submit(abs, n) for n in range(1000)]
    odd = executor.submit(*call)
    after = [executor.submit(abs, n) for n in range(1000, 1300)]
    assert [future.result(20) for future in before + after] == list(range(1300))
    return odd


def kill_rank_once():
    """By then its rank has reported the rest of its bundle, which runs again all the same."""
    if not os.path.exists("killed"):
        wait_for("kill")
        Path("killed").touch()
        os.kill(os.getppid(), signal.SIGKILL)
        wait_for("never")
    return campion.submit(abs, -7)


def fibonacci(n):
    return n if n < 2 else campion.submit(sum, [campion.submit(fibonacci, n - k) for k in (1, 2)])


with campion.Executor(time_limit=1) as executor:
    assert isinstance(amid_quick_ones(executor, wait_for, "never").exception(), campion.TimeLimitExceeded)

with campion.Executor() as executor:
    while not os.path.exists("occupied"):
        futures.wait([executor.submit(occupy)], 0.5)

    assert type(amid_quick_ones(executor, os._exit, 3).exception()) is campion.WorkerCrashed
    assert list(executor.map(fibonacci, [5] * 40)) == [5] * 40

    killer = amid_quick_ones(executor, kill_rank_once)
    Path("kill").touch()
    assert killer.result(20) == 7

    endless = executor.submit(lambda: Path("begun").touch() or wait_for("never"))
    wait_for("begun")
    behind = [executor.submit(abs, n) for n in range(2000)]
    assert behind[-1].cancel()
    executor.stop()
    assert isinstance(endless.exception(0), campion.Stopped) and not futures.wait(behind, 0).not_done
print("all done")
