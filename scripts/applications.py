#!/usr/bin/env python3
"""Runs installed applications on Campion and on the MPICH that they were built for. See docs/applications.md."""

import argparse
import math
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from conformance.library import ROOT, fetch

INPUTS = ROOT / "tests/applications"
# The loader names each library as it starts it. MPICH's C++ library is meant to stay.
MPI_LIBRARY = re.compile(r"calling init: (\S*/libmpi(?:ch)?(?:fort|_abi)?\.so\S*)")
SCALAPACK_INPUTS = {"xdlu": "LU.dat", "xdllt": "LLT.dat", "xdqr": "QR.dat", "xzinv": "INV.dat"}

Command = list[str | Path]


class Failure(Exception):
    pass


@dataclass
class Run:
    """One application on one MPI library, whose files all lie in `tree`."""

    mpiexec: Path
    tree: Path
    ranks: int
    folder: Path
    timeout: int
    seconds: float = 0
    loaded: set[Path] = field(default_factory=set)

    def serial(self, command: Command, **variables: str) -> str:
        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} | variables
        limited: Command = ["timeout", str(self.timeout), *command]
        done = subprocess.run(
            limited, cwd=self.folder, env=environment, capture_output=True, text=True, input="", check=False
        )
        if done.returncode:
            raise Failure(f"{' '.join(map(str, limited))} gave status {done.returncode}\n{done.stdout}{done.stderr}")
        return done.stdout

    def parallel(self, command: Command, **variables: str) -> str:
        logs = Path(tempfile.mkdtemp(dir=self.folder))
        launch: Command = [self.mpiexec, "-genv", "LD_DEBUG", "libs", "-genv", "LD_DEBUG_OUTPUT", logs / "process"]
        start = time.monotonic()
        output = self.serial([*launch, "-n", str(self.ranks), *command], **variables)
        self.seconds += time.monotonic() - start
        self.check_libraries(logs)
        return output

    def check_libraries(self, logs: Path) -> None:
        processes = [found for log in logs.iterdir() if (found := MPI_LIBRARY.findall(log.read_text()))]
        self.loaded |= {Path(library).resolve() for found in processes for library in found}
        if len(processes) < self.ranks or not all(path.is_relative_to(self.tree) for path in self.loaded):
            raise Failure(f"{len(processes)} processes loaded {self.loaded}; all ranks should, from {self.tree} alone")


def lines(pattern: str, output: str) -> list[str]:
    if found := re.findall(pattern, output, re.MULTILINE):
        return found
    raise Failure(f"no line matches {pattern} in:\n{output}")


def lammps(run: Run, home: Path) -> list[str]:
    return lines(r"^ +\d+(?: +-?[\d.]+){4} *$", run.parallel([home / "bin/lmp", "-in", INPUTS / "melt.lmp"]))


def petsc(run: Run, home: Path) -> list[str]:
    return lines("^result: .*", run.parallel([home / "bin/python", INPUTS / "poisson.py"]))


def hdf5(run: Run, home: Path) -> list[str]:
    run.parallel([home / "bin/python", INPUTS / "hdf5_table.py", "write"])
    return lines("^result: .*", run.serial([fetch("h5py-serial") / "bin/python", INPUTS / "hdf5_table.py", "read"]))


def smaller(text: str, ranks: int) -> str:
    """Debian's input for a ScaLAPACK test, cut to one problem on one grid of all ranks."""
    rows = max(rows for rows in range(1, math.isqrt(ranks) + 1) if ranks % rows == 0)
    values = {"number of (proc|problem|block|N|matrix sizes)": 1, "values of [MN]$": 48, "values of [MN]B$": 16}
    for meaning, value in (values | {"values of P": rows, "values of Q": ranks // rows}).items():
        text = re.sub(rf"^[\d \t]+(?={meaning})", f"{value}\t", text, flags=re.MULTILINE | re.IGNORECASE)
    return text


def scalapack(run: Run, home: Path) -> list[str]:
    libraries = home / "usr/lib" / str(sysconfig.get_config_var("MULTIARCH"))
    programs, results = libraries / "scalapack/mpich-tests", []
    search = ":".join(str(libraries / folder) for folder in [".", "blas", "lapack"])
    for program, name in SCALAPACK_INPUTS.items():
        (run.folder / name).write_text(smaller((programs / name).read_text(), run.ranks))
        output = run.parallel([programs / program], LD_LIBRARY_PATH=search)
        verdicts = [r"[1-9]\d* tests completed and passed", " 0 tests completed and failed", " 0 tests skipped"]
        results += [line for verdict in verdicts for line in lines(verdict, output)]
    return results


@dataclass
class Application:
    package: str
    mpiexec: str
    results: Callable[[Run, Path], list[str]]


APPLICATIONS = {
    "lammps": Application("lammps", "bin/mpiexec", lammps),
    "petsc": Application("petsc-hdf5", "bin/mpiexec", petsc),
    "hdf5": Application("petsc-hdf5", "bin/mpiexec", hdf5),
    "scalapack": Application("scalapack", "usr/bin/mpiexec.hydra", scalapack),
}


def compare(application: Application, prefix: Path, ranks: int, timeout: int) -> Iterator[Run]:
    """Gives the run on Campion and the one on MPICH, and fails unless their results are the same."""
    home, results = fetch(application.package).resolve(), []
    for mpiexec, tree in [(prefix / "bin/mpiexec", prefix), (home / application.mpiexec, home)]:
        with tempfile.TemporaryDirectory() as folder:
            run = Run(mpiexec, tree, ranks, Path(folder), timeout)
            results.append(application.results(run, home))
            yield run
    if results[0] != results[1]:
        raise Failure("\n".join(["Campion gave:", *results[0], "MPICH gave:", *results[1]]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="|".join(APPLICATIONS), help="default: all")
    parser.add_argument("-p", "--prefix", type=Path, default=ROOT / "target/stage", help="Campion's installed tree")
    parser.add_argument("-n", "--ranks", type=int, nargs="+", default=[2, 4])
    parser.add_argument("-t", "--timeout", type=int, default=300, help="seconds for each program")
    options, status = parser.parse_args(), 0
    if unknown := set(options.names) - set(APPLICATIONS):
        parser.error(f"there is no application {min(unknown)}")
    print(f"{'':10} {'ranks':>5} {'Campion':>9} {'MPICH':>9}  results, and the libraries that Campion's ranks loaded")
    for name in options.names or APPLICATIONS:
        for ranks in options.ranks:
            try:
                ours, theirs = compare(APPLICATIONS[name], options.prefix.resolve(), ranks, options.timeout)
                times = f"{ours.seconds:7.2f} s {theirs.seconds:7.2f} s"
                print(f"{name:10} {ranks:5} {times}  same,", *sorted(ours.loaded), flush=True)
            except Failure as failure:
                print(f"{name:10} {ranks:5} FAILED: {failure}", flush=True)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
