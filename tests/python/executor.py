"""The executor's promises, which hold with a launcher and without."""
# test: ranks=alone,2 expect=OK
# test: ranks=2 abi=openmpi args=Tasks.test_map_and_sizes expect=OK

import ctypes
import dataclasses
import functools
import operator
import os
import signal
import threading
import time
import unittest
from concurrent import futures
from pathlib import Path

import campion

shared = campion.Executor(2)
factor, settings = 2, {"offset": 0}


@dataclasses.dataclass
class Point:
    x: int


class Odd(Exception):
    """It cannot be unpickled."""

    def __init__(self, first, second):
        super().__init__(first)


def scaled(x):
    return factor * x


def shifted(x):
    return scaled(x) + settings["offset"]


def throw(error):
    raise error


def fibonacci(n):
    if n < 2:
        return n
    return campion.submit(operator.add, campion.submit(fibonacci, n - 1), campion.submit(fibonacci, n - 2))


def branch(number, limit, crashes=()):
    for child in 2 * number, 2 * number + 1:
        if child < limit:
            campion.submit(branch, child, limit, crashes)
    return os._exit(3) if number in crashes else number


def wait_for(name):
    deadline = time.monotonic() + 30
    while not os.path.exists(name):
        assert time.monotonic() < deadline, name
        time.sleep(0.002)
    return name


def announce_and_wait(mine, awaited):
    Path(mine).touch()
    return wait_for(awaited)


class Tasks(unittest.TestCase):
    def setUp(self):
        self.name = f"{os.getpid()}-{self.id()}"

    def run_one(self, /, *call, **keywords):
        return shared.submit(*call, **keywords).result()

    def test_callables(self):
        def adder(n):
            return lambda x: x + n

        self.assertNotEqual(self.run_one(os.getpid), os.getpid())
        self.assertEqual([self.run_one(adder(n), 1) for n in (1, 2, 2)], [2, 3, 3])
        self.assertEqual(self.run_one(functools.partial(int, base=2), "11"), 3)
        self.assertEqual(self.run_one(dict, fn=1, self=2), {"fn": 1, "self": 2})
        self.assertEqual(self.run_one(lambda p: Point(p.x + 1), Point(1)), Point(2))
        self.assertEqual(self.run_one(adder, 4)(1), 5)

    def test_functions_see_present_globals(self):
        global factor
        for factor in 2, 3:
            self.assertEqual(self.run_one(lambda: scaled(1)), factor)
            for settings["offset"] in 10, 20:
                self.assertEqual(self.run_one(shifted, 1), factor + settings["offset"])

    def test_map_and_sizes(self):
        self.assertEqual(list(shared.map(pow, range(500), [2] * 500, chunksize=7)), [n * n for n in range(500)])
        texts = [b"x" * size for size in (0, 2000, 2048, 16_000, 17_000, 3_000_000)]
        self.assertEqual(list(shared.map(bytes.upper, texts)), [text.upper() for text in texts])

    def test_exceptions(self):
        error = shared.submit(throw, KeyError("k")).exception()
        self.assertEqual((type(error), error.args), (KeyError, ("k",)))
        self.assertIn("in throw\n    raise error", str(error.__cause__))
        self.assertIsInstance(shared.submit(throw, SystemExit(1)).exception(), SystemExit)
        self.assertRaisesRegex(RuntimeError, "Odd", self.run_one, lambda: throw(Odd(1, 2)))
        large = os.urandom(50_000)
        self.assertEqual(shared.submit(throw, ValueError(large)).exception().args, (large,))
        self.assertRaisesRegex(TypeError, "lock", self.run_one, id, threading.Lock())
        self.assertRaisesRegex(TypeError, "lock", self.run_one, threading.Lock)

    def test_one_in_fifty_crashes(self):
        def task(n):
            ways = (lambda: os._exit(0), lambda: os.kill(os.getpid(), signal.SIGKILL), lambda: ctypes.string_at(0))
            with open(name, "a") as file:
                file.write(f"{n}\n")
            return ways[n % 3]() if n % 50 == 49 else n

        name = self.name
        all = [shared.submit(task, n) for n in range(300)]
        for n, future in enumerate(all):
            if n % 50 == 49:
                self.assertRegex(str(future.exception()), ("status 0", "signal 9", "signal 11")[n % 3])
                self.assertIs(type(future.exception()), campion.WorkerCrashed)
            else:
                self.assertEqual(future.result(), n)
        self.assertEqual(sorted(map(int, Path(name).read_text().split())), list(range(300)))

    def test_time_limit(self):
        with campion.Executor(1, time_limit=0.3) as executor:
            slow, quick = executor.submit(time.sleep, 100), executor.submit(abs, -1)
        self.assertIsInstance(slow.exception(), campion.TimeLimitExceeded)
        self.assertEqual(quick.result(), 1)

    def test_quick_tasks_do_not_wait_behind_a_slow_one(self):
        before = [shared.submit(abs, n) for n in range(1000)]
        slow = shared.submit(wait_for, self.name)
        after = [shared.submit(abs, n) for n in range(300)]
        self.assertEqual(futures.wait(before + after, timeout=20).not_done, set())
        self.assertRaises(futures.TimeoutError, slow.result, 0.01)
        Path(self.name).touch()
        self.assertEqual(list(futures.as_completed([slow])), [slow])

    def test_futures_as_arguments(self):
        foreign, dropped = futures.Future(), futures.Future()
        total = shared.submit(
            lambda parts, last: sum(parts) + last, [shared.submit(abs, -n) for n in range(5)], last=foreign
        )
        cancelled, orphan = shared.submit(abs, foreign), shared.submit(abs, dropped)
        self.assertRaises(KeyError, self.run_one, abs, shared.submit(throw, KeyError()))
        self.assertTrue(cancelled.cancel())
        self.assertEqual(futures.wait([cancelled], timeout=20).done, {cancelled})
        dropped.cancel()
        self.assertIsInstance(orphan.exception(), futures.CancelledError)
        foreign.set_result(100)
        self.assertEqual(total.result(), 110)

    def test_children(self):
        def chain(n):
            return campion.submit(chain, n - 1) if n else "end"

        self.assertEqual(self.run_one(fibonacci, 10), 55)
        self.assertEqual(self.run_one(chain, 1100), "end")
        self.assertRaises(KeyError, self.run_one, lambda: campion.submit(throw, KeyError()) and None)
        self.assertRaisesRegex(RuntimeError, "return it", self.run_one, lambda: campion.submit(abs, 1).result())
        self.assertRaisesRegex(RuntimeError, "inside a task", campion.submit, abs, 1)

    def test_a_crashed_task_has_no_children(self):
        done = list(shared.tree(branch, 1, 16, (3,)))
        self.assertEqual(sorted(it.result() for it in done if not it.exception()), [1, 2, 4, 5, 8, 9, 10, 11])
        self.assertEqual([type(it.exception()) for it in done if it.exception()], [campion.WorkerCrashed])

    def test_a_task_stops_an_endless_search(self):
        def search(n):
            campion.stop() if n == 20 else campion.submit(search, n + 1)
            campion.submit(abs, -1)
            return n

        with campion.Executor(2) as executor:
            self.assertIn(20, [future.result() for future in executor.tree(search, 0)])
            self.assertRaises(RuntimeError, executor.submit, abs, 1)

    def test_stop(self):
        executor = campion.Executor(1)
        all = [executor.submit(announce_and_wait, f"{self.name}{n}", "never") for n in range(20)]
        wait_for(f"{self.name}0")
        self.assertFalse(all[0].cancel())
        executor.stop()
        self.assertIsInstance(all[0].exception(0), campion.Stopped)
        self.assertTrue(all[-1].cancelled())
        self.assertEqual(futures.wait(all, 0).not_done, set())

    def test_shutdown(self):
        executor = campion.Executor(1)
        all = [executor.submit(announce_and_wait, f"{self.name}{n}", self.name) for n in range(20)]
        wait_for(f"{self.name}0")
        executor.shutdown(wait=False, cancel_futures=True)
        self.assertRaisesRegex(RuntimeError, "after shutdown", executor.submit, abs, 1)
        Path(self.name).touch()
        executor.shutdown()
        self.assertEqual((all[0].result(0), all[-1].cancelled()), (self.name, True))
        self.assertFalse(os.path.exists(f"{self.name}19"))

    def test_bad_options(self):
        self.assertRaisesRegex(ValueError, "max_workers", campion.Executor, 0)
        self.assertRaisesRegex(ValueError, "time_limit", campion.Executor, time_limit=0)


unittest.main()
