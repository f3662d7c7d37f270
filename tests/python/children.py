"""Children stay on their parent's rank while they are quick, and go to others when they would wait."""
# test: ranks=3 flags="-launcher fork -hosts a:1,b:2" env=CAMPION_TCP_INTERFACES=lo expect="all done" reject=Traceback

import os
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


def branch(number, ballast):
    if number == 7:
        os._exit(3)
    for child in (2 * number, 2 * number + 1) if number < 256 else ():
        campion.submit(branch, child, bytes([child % 256]) * 20_000)
    assert ballast == bytes([number % 256]) * 20_000
    return number


def fibonacci(n):
    return n if n < 2 else campion.submit(sum, [campion.submit(fibonacci, n - k) for k in (1, 2)])


def meet(mine, other):
    Path(mine).touch()
    wait_for(other)
    return os.getppid()


def search(n):
    campion.stop() if n == 50 else campion.submit(search, n + 1)
    return n


with campion.Executor() as executor:
    while not os.path.exists("occupied"):
        futures.wait([executor.submit(occupy)], 0.5)

    done = list(executor.tree(branch, 1, b"\1" * 20_000))
    expected = [n for n in range(1, 512) if not f"{n:b}".startswith("111")]
    assert sorted(it.result() for it in done if not it.exception()) == expected
    assert [type(it.exception()) for it in done if it.exception()] == [campion.WorkerCrashed]

    assert list(executor.map(abs, range(1000))) == list(range(1000))
    assert list(executor.map(fibonacci, [n % 7 for n in range(70)])) == [0, 1, 1, 2, 3, 5, 8] * 10

    pair = executor.submit(lambda: {campion.submit(meet, *names) for names in ("ab", "ba")})
    assert len(pair.result(20)) == 2

    # A parent's result does not wait for its slow child.
    results = executor.tree(lambda: campion.submit(lambda: campion.submit(wait_for, "go") and 2) and 1)
    assert [next(results).result(), next(results).result()] == [1, 2]
    Path("go").touch()
    assert [it.result() for it in results] == [None]

    assert [it.result() for it in executor.tree(search, 0)] == list(range(51))
print("all done")
