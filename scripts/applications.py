#!/usr/bin/env python3
"""Runs installed applications on Campion and on their own MPI. See docs/reference/conformance.md."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from application_runs import cases, symbols
from application_runs.run import Command, Failure, Run
from conformance.library import ROOT, fetch

OPEN_MPI_FLAGS = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]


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
    options, passed = parser.parse_args(), True
    prefix = options.prefix.resolve()
    matches = {word: [name for name in APPLICATIONS if fnmatch(f"/{name}/", f"*/{word}/*")] for word in options.names}
    if unknown := [word for word in matches if not matches[word]]:
        parser.error(f"there is no application {unknown[0]}")
    chosen = {name: APPLICATIONS[name] for names in matches.values() for name in names} or APPLICATIONS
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
