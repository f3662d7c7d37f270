#!/usr/bin/env python3
"""Runs MPICH's own test suite on an installed MPI.

Each test is compiled when it is first needed, and kept. Any library with MPICH's ABI can then run
it, so --prefix may name MPICH itself, to see what that passes. Logs go to target/mpich-suite.
"""

import argparse
import fcntl
import fnmatch
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMPILERS = ["CC=mpicc", "FC=mpifort", "F77=mpifort"]
# The suite's configure leaves this helper empty unless it runs inside MPICH's own build.
F08_HELPER = "libmtest_f08_la_OBJECTS=mtest_f08.lo"
CONFIGURE = [
    "./configure",
    *COMPILERS,
    *("CFLAGS=-O1", "FCFLAGS=-O0", "FFLAGS=-O0"),
    *("--disable-cxx", "--disable-shared", "--disable-dependency-tracking", "--disable-maintainer-mode"),
    *("--disable-perftest", "--enable-ft-tests", "--enable-fortran=all"),
]


@dataclass
class Test:
    """One line of a test list."""

    name: str
    ranks: str
    options: list[tuple[str, str]]

    def values(self, key: str) -> list[str]:
        return [value for name, value in self.options if name == key]

    def __str__(self) -> str:
        return " ".join([self.name, "-n", self.ranks, *self.values("arg")])


def listed(suite: Path, folder: Path, lists: list[str]) -> Iterator[Test]:
    for path in (suite / folder / name for name in lists):
        for line in path.read_text().splitlines() if path.exists() else []:
            name, *words = shlex.split(line, comments=True) or [""]
            if name and (suite / folder / name).is_dir():
                yield from listed(suite, folder / name, lists)
            elif words:
                options = [(key, value) for key, _, value in (word.partition("=") for word in words[1:])]
                yield Test(str(folder / name), words[0], options)


def exceptions() -> dict[str, str]:
    """Patterns of tests that are left out, each with its reason."""
    lines = (ROOT / "tests/mpich-suite-exceptions.txt").read_text().splitlines()
    return dict(line.split(maxsplit=1) for line in lines if line and not line.startswith("#"))


class Runner:
    def __init__(self, suite: Path, arguments: argparse.Namespace) -> None:
        self.suite, self.arguments = suite, arguments
        prefix = arguments.prefix.resolve()
        path = f"{prefix}/bin:{os.environ['PATH']}"
        self.environment = {**os.environ, "PATH": path, "LD_LIBRARY_PATH": f"{prefix}/lib"}
        self.logs = ROOT / "target/mpich-suite"
        self.logs.mkdir(parents=True, exist_ok=True)
        self.built: set[str] = set()

    def build(self, command: list[str], folder: Path, log: Path) -> bool:
        with open(self.suite / "lock", "w") as lock, open(log, "w") as output:
            fcntl.flock(lock, fcntl.LOCK_EX)
            run = subprocess.run(command, cwd=folder, env=self.environment, stdout=output, stderr=output, check=False)
            return run.returncode == 0

    def configure(self) -> None:
        log = self.logs / "configure.log"
        if not (self.suite / "configured").exists():
            if not self.build(CONFIGURE, self.suite, log):
                sys.exit(f"the suite's configure failed; see {log}")
            (self.suite / "configured").touch()

    def compile(self, test: Test, log: Path) -> bool:
        program = self.suite / test.name
        if self.arguments.rebuild and test.name not in self.built:
            program.unlink(missing_ok=True)
            program.with_suffix(".o").unlink(missing_ok=True)
        self.built.add(test.name)
        # The programs that a test spawns are in no list.
        helpers = re.findall(r"\./(\w+)", "".join(p.read_text() for p in program.parent.glob(f"{program.name}.c")))
        targets = [program.name, *(name for name in helpers if (program.parent / f"{name}.c").exists())]
        return program.exists() or self.build(["make", *COMPILERS, F08_HELPER, *targets], program.parent, log)

    def run(self, test: Test, log: Path) -> str:
        """Gives the verdict."""
        if not self.compile(test, log):
            return "does not compile"
        program = self.suite / test.name
        seconds = self.arguments.timeout or int((test.values("timeLimit") or ["180"])[0])
        command = ["timeout", "-k", "5", str(seconds), "mpiexec", *test.values("mpiexecarg"), "-n", test.ranks]
        command += [f"./{program.name}", *test.values("arg")]
        environment = self.environment | dict(pair.split("=", 1) for pair in test.values("env"))
        # Tests write files and spawn their neighbours by relative paths, so each gets a folder of links.
        with tempfile.TemporaryDirectory() as folder, open(log, "w") as output:
            for neighbour in program.parent.iterdir():
                if os.access(neighbour, os.X_OK):
                    (Path(folder) / neighbour.name).symlink_to(neighbour)
            status = subprocess.run(
                command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, check=False
            ).returncode
        lines = [line.strip().lower() for line in log.read_text(errors="replace").splitlines() if line.strip()]
        # The same rules as the suite's own driver.
        passed = {
            "": status == 0 and lines == ["no errors"],
            "TestStatus": status != 0,
            "TestErrFatal": status != 0,
            "TestStatusNoErrors": "no errors" in lines,
        }[(test.values("resultTest") or [""])[0]]
        return "timed out" if status == 124 else "passed" if passed else "failed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", help="folders or tests, such as coll, f08/attr or 'pt2pt/bsend*'")
    parser.add_argument("-p", "--prefix", type=Path, default=ROOT / "target/stage")
    parser.add_argument("-t", "--timeout", type=int, help="seconds for each test, in place of its own limit")
    parser.add_argument("--dtp", action="store_true", help="add the long lists of datatype combinations")
    parser.add_argument("--xfail", action="store_true", help="add the tests that MPICH expects to fail")
    parser.add_argument("--rebuild", action="store_true", help="compile the chosen tests again")
    arguments = parser.parse_args()
    suite = Path(subprocess.check_output([ROOT / "scripts/fetch", "mpich-suite"], text=True).strip())
    runner = Runner(suite, arguments)
    runner.configure()

    left_out, verdicts = exceptions(), Counter[str]()
    for part in arguments.parts:
        is_folder = (suite / part).is_dir()
        lists = ["testlist", "testlist.dtp"] if arguments.dtp else ["testlist"]
        tests = listed(suite, Path(part) if is_folder else Path(part).parent, lists)
        chosen = [test for test in tests if is_folder or fnmatch.fnmatch(test.name, part)]
        if not chosen:
            sys.exit(f"the suite has no test in {part}")
        for number, test in enumerate(chosen):
            if any(fnmatch.fnmatch(test.name, pattern) for pattern in left_out):
                verdicts["left out with a reason"] += 1
            elif test.values("xfail") and not arguments.xfail:
                verdicts["expected to fail by MPICH"] += 1
            else:
                log, start = runner.logs / f"{test.name.replace('/', '-')}.{number}.log", time.monotonic()
                verdict = runner.run(test, log)
                verdicts[verdict] += 1
                if verdict != "passed" or time.monotonic() - start > 10:
                    print(f"{test}: {verdict} after {time.monotonic() - start:.0f} s; see {log}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()))
    return int(any(verdicts[verdict] for verdict in ("failed", "timed out", "does not compile")))


if __name__ == "__main__":
    sys.exit(main())
