#!/usr/bin/env python3
"""Runs other people's test suites on Campion and on MPICH, and prints a table of all results so far.

With no part, it runs everything that docs/reference/conformance.md shows. Logs go to target/conformance.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from library import ROOT, SETTINGS, Library
from mpi4py_suite import Mpi4pySuite
from mpich_suite import MpichSuite, Test
from results import Result, Results

C = ["attr", "coll", "comm", "datatype", "errhan", "errors", "ft", "group", "info", "init", "io", "mpi_t", "part"]
C += ["pt2pt", "rma", "spawn", "threads", "topo"]
FORTRAN = ["f77", "f90", "f08"]
EVERYTHING = {
    "campion": (["mpi4py", *C, *FORTRAN], [1, 2, 3, 5]),
    "mpich": (["mpi4py", *C, *FORTRAN], [1, 2, 3, 5]),
    "standard": (["mpi4py"], [1, 2, 3, 5]),
    "openmpi": (["mpi4py"], [1, 2, 3, 5]),
    "tcp": (["mpi4py", *C], [2]),
    "ofi": (["mpi4py"], [2]),
    "strict": (["mpi4py"], [2]),
    # The programs in `errors` and `ft` are wrong on purpose.
    "check": (["mpi4py", *(part for part in C if part not in ("errors", "ft")), *FORTRAN], [2]),
}
Job = Callable[[], list[Result]]


def run_one(suite: MpichSuite, test: Test, library: Library) -> list[Result]:
    return [suite.run(test, library)]


def jobs(library: Library, results: Results, arguments: argparse.Namespace) -> Iterator[Job]:
    parts, ranks = EVERYTHING.get(library.name, EVERYTHING["ofi"])
    earlier = results.of(library.name).values() if arguments.resume else []
    passed = {result.test for result in earlier if result.verdict == "passed"}
    for part in arguments.parts or parts:
        if part.split("/")[0] == "mpi4py":
            python = Mpi4pySuite(library, arguments.timeout, not arguments.no_numpy)
            for count in arguments.ranks or ranks:
                for name, command in python.jobs(part.partition("/")[2]).items():
                    yield partial(python.run, name, command, count)
        else:
            suite = MpichSuite(arguments.prefix.resolve(), arguments.timeout)
            for test in suite.tests(part, ["testlist", "testlist.dtp"] if arguments.dtp else ["testlist"]):
                if str(test) not in passed:
                    yield partial(run_one, suite, test, library)


def record(job: Job, library: Library, results: Results) -> bool:
    """Runs a job, and says whether all of it passed."""
    start = time.monotonic()
    found = job()
    results.add(library.name, found)
    seconds, failed = time.monotonic() - start, [result for result in found if result.verdict == "failed"]
    for result in failed or found[-1:] * (seconds > 10):
        print(f"{library.name}, {result.area}: {result.test} {result.verdict} after {seconds:.0f} s", flush=True)
    return not failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts",
        nargs="*",
        help="mpi4py, mpi4py/futures, 'mpi4py/cco_*,op', or a part of MPICH's suite such as coll or 'pt2pt/bsend*'",
    )
    parser.add_argument("-p", "--prefix", type=Path, default=ROOT / "target/stage", help="the installed Campion")
    parser.add_argument("-l", "--library", action="append", choices=SETTINGS, help="a column; may be repeated")
    parser.add_argument("-n", "--ranks", action="append", type=int, help="for mpi4py; may be repeated")
    parser.add_argument("-j", "--jobs", type=int, default=1, help="tests to run at once")
    parser.add_argument("-t", "--timeout", type=int, help="seconds for each test, in place of its own limit")
    parser.add_argument("--no-numpy", action="store_true", help="mpi4py on plain arrays only: five times faster")
    parser.add_argument("--dtp", action="store_true", help="add MPICH's long lists of datatype combinations")
    parser.add_argument("--resume", action="store_true", help="leave out what has passed in MPICH's suite")
    parser.add_argument("--table", action="store_true", help="run nothing")
    arguments = parser.parse_args()
    folder = ROOT / "target/conformance"
    results, passed = Results(folder), True
    names = arguments.library or (["campion"] if arguments.parts else list(EVERYTHING))
    for name in [] if arguments.table else names:
        library = Library.named(name, arguments.prefix.resolve(), folder)
        with ThreadPoolExecutor(arguments.jobs) as pool:
            work = jobs(library, results, arguments)
            verdicts = list(pool.map(partial(record, library=library, results=results), work))
        passed &= all(verdicts) or name == "mpich"
    print(results.table(list(dict.fromkeys([*EVERYTHING, *names]))))
    print(*(line for name in names if name != "mpich" for line in results.shortfalls(name)), sep="\n")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
