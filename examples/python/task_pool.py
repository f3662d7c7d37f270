"""Tasks of megabytes that make more tasks.

A quicksort: each task splits its array between two children, and a third joins what they return.
It runs with no launcher on this host's cores, and under mpiexec or srun on the job's ranks.
"""
# test: ranks=alone expect="sorted 1000000 numbers"

import campion
import numpy
from numpy.typing import NDArray

Array = NDArray[numpy.float64]


def sort(numbers: Array) -> Array | campion.Child[Array]:
    if len(numbers) <= 1 << 17:
        return numpy.sort(numbers)
    half = len(numbers) // 2
    numbers.partition(half)
    return campion.submit(numpy.concatenate, [campion.submit(sort, part) for part in (numbers[:half], numbers[half:])])


with campion.Executor() as executor:
    numbers = numpy.random.default_rng(1).random(1_000_000)
    result = numpy.asarray(executor.submit(sort, numbers).result())
assert (result == numpy.sort(numbers)).all()
print("sorted", len(result), "numbers")
