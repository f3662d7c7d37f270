"""Times one executor, and prints its two rates as JSON. scripts/race_executors.py runs it.

Empty: tasks that return their number, submitted one by one.
Tree: each task gets its own array of 500 KB, sums it, and makes one for each of its two children.
Each executor passes those in the way that it does best. All results are checked, and starting up is not timed.
"""

import concurrent.futures
import contextlib
import json
import os
import queue
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy

ITEMS = 500_000 // 8
SECONDS, DEEPEST, MOST_TASKS = 0.4, 12, 1 << 15
# Each gives the sum of its tasks' results: for a number of empty tasks, and for the levels of a tree.
Runs = tuple[Callable[[int], int], Callable[[int], int]]


def empty(number: int) -> int:
    return number


def seed() -> Any:
    return numpy.ones(ITEMS, numpy.int64)


def node(array: Any, levels: int) -> tuple[Any, ...]:
    """Its number in the tree, which fills its array, and its children's arrays."""
    number = int(array.sum()) // ITEMS
    return (number, array + number, array + (number + 1)) if levels > 1 else (number, None, None)


def submit_all(executor: Any, count: int) -> int:
    return sum(future.result() for future in [executor.submit(empty, number) for number in range(count)])


def grow(array: Any, levels: int) -> int:
    import campion

    number, *children = node(array, levels)
    for child in children if levels > 1 else ():
        campion.submit(grow, child, levels - 1)
    return int(number)


def runs_of(executor: Any) -> Runs:
    return (
        lambda count: submit_all(executor, count),
        lambda levels: sum(future.result() for future in executor.tree(grow, seed(), levels)),
    )


@contextlib.contextmanager
def with_campion(workers: int) -> Iterator[Runs]:
    import campion

    with campion.Executor(workers) as executor:
        yield runs_of(executor)


@contextlib.contextmanager
def with_campion_elsewhere(workers: int) -> Iterator[Runs]:
    """Rank 0's own workers are put to sleep, so every task goes through the pool."""
    import campion

    def occupy(rank_0: int, folder: str) -> None:
        if os.getppid() == rank_0:
            Path(folder, str(os.getpid())).touch()
            time.sleep(3600)

    with campion.Executor(workers) as executor, tempfile.TemporaryDirectory() as folder:
        try:
            while len(os.listdir(folder)) < workers:
                with contextlib.suppress(concurrent.futures.TimeoutError):
                    executor.submit(occupy, os.getpid(), folder).result(0.5)
            yield runs_of(executor)
        finally:
            executor.stop()


@contextlib.contextmanager
def with_mpi4py(workers: int) -> Iterator[Runs]:
    from mpi4py.futures import MPIPoolExecutor

    def tree(levels: int) -> int:
        """Tasks cannot submit, so children come back. Depth first keeps the arrays in the cache."""
        done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        stack, running, total = [(seed(), levels)], dict[Any, int](), 0
        while stack or running:
            while stack and len(running) < 4 * workers:
                array, left = stack.pop()
                running[future := executor.submit(node, array, left)] = left
                future.add_done_callback(done.put)
            left = running.pop(future := done.get())
            number, *children = future.result()
            stack += [(child, left - 1) for child in children if left > 1]
            total += number
        return total

    with MPIPoolExecutor(workers) as executor:
        yield lambda count: submit_all(executor, count), tree


def unfold(call: Callable[[Any, int], Any], array: Any, levels: int) -> list[Any]:
    """The whole tree as a graph, whose arrays never come to the client."""
    number, *children = call(array, levels)
    return [number, *(it for child in children if levels > 1 for it in unfold(call, child, levels - 1))]


@contextlib.contextmanager
def with_dask(workers: int) -> Iterator[Runs]:
    import dask
    from distributed import Client

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with Client(n_workers=workers, **options) as client:
        yield (
            lambda count: sum(client.gather(client.map(empty, range(count), pure=False))),
            lambda levels: dask.delayed(sum)(
                unfold(dask.delayed(node, nout=3), dask.delayed(seed)(), levels)
            ).compute(),
        )


@contextlib.contextmanager
def with_ray(workers: int) -> Iterator[Runs]:
    home = tempfile.TemporaryDirectory()
    # Even with its reports off, Ray asks the clouds' metadata servers where it is, unless this file tells it.
    Path(home.name, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    # The last keeps it to loopback, on Linux too.
    os.environ.update(HOME=home.name, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    import ray

    options = {"num_gpus": 0, "resources": {"TPU": 0}, "include_dashboard": False, "_temp_dir": home.name}
    with home, ray.init("local", num_cpus=workers, **options):
        remote_empty, remote_node = ray.remote(empty), ray.remote(num_returns=3)(node)
        yield (
            lambda count: sum(ray.get([remote_empty.remote(number) for number in range(count)])),
            lambda levels: sum(ray.get(unfold(remote_node.remote, seed(), levels))),
        )


def node_in_files(folder: Path, place: int, levels: int) -> None:
    number, *children = node(numpy.load(folder / f"{place}.npy"), levels)
    for side, child in enumerate(children if levels > 1 else ()):
        numpy.save(folder / f"{2 * place + side}.npy", child)
    (folder / f"{place}.result").write_text(str(number))


@contextlib.contextmanager
def with_hyperqueue(workers: int) -> Iterator[Runs]:
    """Its tasks are processes and return nothing, so all goes through files."""
    from hyperqueue import Job, LocalCluster
    from hyperqueue.cluster import WorkerConfig
    from hyperqueue.task.function import PythonEnv

    def run(describe: Callable[[Any, Path], object]) -> int:
        with tempfile.TemporaryDirectory() as folder:
            describe(job := Job(default_workdir=folder), Path(folder))
            client.wait_for_jobs([client.submit(job)])
            return sum(int(file.read_text()) for file in Path(folder).glob("*.result"))

    def empties(job: Any, folder: Path, count: int) -> None:
        for number in range(count):
            job.function(Path.write_text, args=(folder / f"{number}.result", str(number)), stdout=None, stderr=None)

    def tree(job: Any, folder: Path, levels: int) -> None:
        numpy.save(folder / "1.npy", seed())
        tasks: dict[int, Any] = {}
        for place in range(1, 1 << levels):
            args, parent = (folder, place, levels + 1 - place.bit_length()), [tasks[place // 2]] if place > 1 else []
            tasks[place] = job.function(node_in_files, args=args, deps=parent, stdout=None, stderr=None)

    with LocalCluster(worker_config=WorkerConfig(cores=workers)) as cluster:
        client = cluster.client(python_env=PythonEnv(sys.executable))
        yield (
            lambda count: run(lambda job, folder: empties(job, folder, count)),
            lambda levels: run(lambda job, folder: tree(job, folder, levels)),
        )


def rate(run: Callable[[int], int], sizes: list[tuple[int, int]]) -> float:
    """The median of three, at the first size that takes long enough. A size has its number of tasks."""

    def time_of(size: int, tasks: int) -> float:
        start = time.perf_counter()
        total = run(size)
        seconds = time.perf_counter() - start
        # Empty tasks count from 0, and a tree's from 1.
        if total != tasks * (tasks + (-1 if size == tasks else 1)) // 2:
            raise AssertionError(f"{tasks} tasks have summed to {total}")
        return seconds

    time_of(*sizes[0])
    size = next((size for size in sizes if time_of(*size) >= SECONDS), sizes[-1])
    return size[1] / statistics.median(time_of(*size) for _ in range(3))


if __name__ == "__main__":
    with globals()[f"with_{sys.argv[1]}"](int(sys.argv[2])) as (run_empty, run_tree):
        counts = [(1 << power, 1 << power) for power in range(3, MOST_TASKS.bit_length())]
        trees = [(levels, (1 << levels) - 1) for levels in range(3, DEEPEST + 1)]
        print(json.dumps({"empty": rate(run_empty, counts), "tree": rate(run_tree, trees)}), flush=True)
