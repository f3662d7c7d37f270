#!/usr/bin/env python3
"""Runs installed applications on Campion and on their own MPI. See docs/reference/conformance.md."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import product
from pathlib import Path

from application_runs import cases, symbols
from application_runs.run import Command, Failure, Run
from conformance.findings import REMARK
from conformance.library import ROOT, fetch

OPEN_MPI_FLAGS = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
# How many times as long a run may take in check mode, and the applications that are held to that.
CHECK_COST = 1.3
CHECKED = ["mpich/lammps", "mpich/petsc", "mpich/hdf5", "mpich/fenicsx"]


@dataclass(frozen=True)
class Packages:
    """What scripts/fetch installs under one name, with the MPI that it was built for."""

    name: str
    mpiexec: str
    is_open_mpi: bool = False
    is_debian: bool = False

    @property
    def home(self) -> Path:
        return fetch(self.name).resolve() / ("usr" if self.is_debian else "")

    def variables(self) -> dict[str, str]:
        """What makes unpacked packages find their parts, as installed ones do."""
        if not self.is_debian:
            return {}
        home = self.home
        folders = [home / cases.LIBRARIES / folder for folder in (".", "blas", "lapack")]
        return {
            "LD_LIBRARY_PATH": ":".join(map(str, [*folders, home / "lib/openmpi-system", home / "lib"])),
            "PYTHONPATH": str(home / "lib/python3/dist-packages"),
            "OPAL_DESTDIR": str(home.parent),
        }


Case = Callable[[Run, Path], list[str]]
DEBIAN = Packages("openmpi-applications", "mpiexec.openmpi", is_open_mpi=True, is_debian=True)
ALL: dict[str, list[tuple[Packages, Case]]] = {
    "mpich": [
        (Packages("lammps", "mpiexec"), cases.lammps),
        (Packages("petsc-hdf5", "mpiexec"), cases.petsc),
        (Packages("petsc-hdf5", "mpiexec"), cases.hdf5),
        (Packages("fenicsx", "mpiexec"), cases.fenicsx),
        (Packages("scalapack", "mpiexec.hydra", is_debian=True), cases.scalapack),
    ],
    "openmpi/debian": [
        (DEBIAN, case)
        for case in (
            *(cases.mpi4py, cases.lammps, cases.gromacs, cases.espresso, cases.hpcc),
            *(cases.scalapack, cases.mumps, cases.openfoam, cases.hdf5, cases.boost),
        )
    ],
    "openmpi/conda": [
        (Packages(name, "mpiexec", is_open_mpi=True), case)
        for name, case in [("petsc-openmpi", cases.petsc), ("h5py-openmpi", cases.hdf5), ("cp2k", cases.cp2k)]
    ],
}
APPLICATIONS = {f"{group}/{case.__name__}": (packages, case) for group in ALL for packages, case in ALL[group]}


def compare(packages: Packages, case: Case, prefix: Path, ranks: int, timeout: int) -> Iterator[Run]:
    """Gives the run on Campion and the one on the other MPI, and fails unless their results are the same."""
    home, results = packages.home, []
    ours: Command = [prefix / "bin/mpiexec"]
    theirs: Command = [home / "bin" / packages.mpiexec, *OPEN_MPI_FLAGS * packages.is_open_mpi]
    for mpiexec, tree in [(ours, prefix), (theirs, home)]:
        with tempfile.TemporaryDirectory() as folder:
            run = Run(mpiexec, tree, packages.variables(), ranks, Path(folder), timeout)
            results.append(case(run, home))
            yield run
    if results[0] != results[1]:
        raise Failure("\n".join(["Campion gave:", *results[0], "The other gave:", *results[1]]))


def is_cheap_to_check(name: str, ranks: int, options: argparse.Namespace) -> bool:
    """Compares the best of some runs with and without check mode, in turns. A finding fails its run."""
    (packages, case), prefix = APPLICATIONS[name], options.prefix.resolve()
    runs: tuple[list[Run], list[Run]] = [], []
    variables = packages.variables() | {"CAMPION_CHECK_SUPPRESSIONS": str(cases.INPUTS / "suppressions.txt")}
    results = set()
    for is_checked in [False, True] * options.repeats:
        with tempfile.TemporaryDirectory() as folder:
            mpiexec: Command = [prefix / "bin/mpiexec", *["--check"] * is_checked]
            runs[is_checked].append(Run(mpiexec, prefix, variables, ranks, Path(folder), options.timeout))
            results.add(tuple(case(runs[is_checked][-1], packages.home)))
    if len(results) > 1:
        raise Failure(f"the results differ: {results}")
    plain, checked = (min(run.seconds for run in some) for some in runs)
    remarks = sorted({kind for run in runs[True] for kind in REMARK.findall(run.output)})
    print(f"{name:25} {ranks:5} {plain:7.2f} s {checked:7.2f} s {checked / plain:6.2f} ", *remarks, flush=True)
    return checked <= CHECK_COST * plain


def check_all(names: list[str], options: argparse.Namespace) -> bool:
    print(f"{'':25} {'ranks':>5} {'plain':>9} {'--check':>9} {'ratio':>6}  warnings and notes")
    passed = True
    for name, ranks in product(names, options.ranks):
        try:
            passed &= is_cheap_to_check(name, ranks, options)
        except Failure as failure:
            print(f"{name:25} {ranks:5} FAILED: {failure}", flush=True)
            passed = False
    return passed


def has_all_symbols(packages: Packages, prefix: Path) -> bool:
    files, taken, missing = symbols.compare(packages.home, prefix)
    print(f"{packages.name}: {files} files take {len(taken)} symbols from Open MPI; missing:", *missing or ["none"])
    return bool(taken) and not missing


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"The applications: {', '.join(APPLICATIONS)}.")
    parser.add_argument("names", nargs="*", help="any parts of their names, such as openmpi or lammps; default: all")
    parser.add_argument("-p", "--prefix", type=Path, default=ROOT / "target/stage", help="Campion's installed tree")
    parser.add_argument("-n", "--ranks", type=int, nargs="+", default=[2, 4])
    parser.add_argument("-t", "--timeout", type=int, default=300, help="seconds for each program")
    parser.add_argument("--check", action="store_true", help="compare check mode with a plain run, on Campion alone")
    parser.add_argument("-r", "--repeats", type=int, default=3, help="for --check: runs of each; the best counts")
    options, passed = parser.parse_args(), True
    prefix = options.prefix.resolve()
    matches = {word: [name for name in APPLICATIONS if fnmatch(f"/{name}/", f"*/{word}/*")] for word in options.names}
    if unknown := [word for word in matches if not matches[word]]:
        parser.error(f"there is no application {unknown[0]}")
    chosen = {name: APPLICATIONS[name] for names in matches.values() for name in names} or APPLICATIONS
    if options.check:
        return int(not check_all(list(chosen) if options.names else CHECKED, options))
    print(f"{'':25} {'ranks':>5} {'Campion':>9} {'its own':>9}  results, and what Campion's ranks loaded from {prefix}")
    for name, (packages, case) in chosen.items():
        for ranks in options.ranks:
            try:
                ours, theirs = compare(packages, case, prefix, ranks, options.timeout)
                times = f"{ours.seconds:7.2f} s {theirs.seconds:7.2f} s"
                print(f"{name:25} {ranks:5} {times}  same,", *sorted(path.name for path in ours.loaded), flush=True)
            except Failure as failure:
                print(f"{name:25} {ranks:5} FAILED: {failure}", flush=True)
                passed = False
    for packages in dict.fromkeys(packages for packages, _ in chosen.values() if packages.is_open_mpi):
        passed &= has_all_symbols(packages, prefix)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
