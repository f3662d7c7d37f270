#!/usr/bin/env python3
"""Times Campion beside other MPI libraries, and prints Markdown tables. See docs/reference/performance.md."""

import argparse
import shlex
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarking import suites
from benchmarking.libraries import KINDS, OURS, Library
from benchmarking.race import Race
from conformance.library import ROOT

SUITES = ["steps", "programs", "imb"]
# IMB has hundreds of cells, so only those above this ratio are listed.
IMB_ABOVE = 1.25


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "words",
        nargs="*",
        help="suites (steps, programs, imb; default: the first two), and words of which a case's name must have one",
    )
    add("-p", "--prefix", type=Path, default=ROOT / "target/stage", help="Campion's installed tree")
    add("-l", "--libraries", default=",".join(KINDS), help="default: %(default)s")
    add(
        "--use",
        action="append",
        default=[],
        metavar="'NAME=PREFIX [FLAGS]'",
        help="an installed library, and flags for its mpiexec; others are fetched",
    )
    add("-r", "--rounds", type=int, default=3, help="default: %(default)s")
    add("-n", "--ranks", type=int, nargs="+", help="for programs (default: 2 8) and imb (default: 2 3 8)")
    add("--above", type=float, help=f"list only rows with a higher ratio (default: all, or {IMB_ABOVE} for imb alone)")
    add("--imb-source", type=Path, help="a checkout of IMB, to build it for Open MPI too")
    add("--folder", type=Path, help="where jobs run and write; on a cluster, a folder that all hosts see")
    options = parser.parse_intermixed_args()
    options.libraries = options.libraries.split(",")
    options.use = {name: shlex.split(rest) for name, _, rest in (it.partition("=") for it in options.use)}
    if unknown := {*options.libraries, *options.use} - set(KINDS):
        parser.error(f"there is no library {min(unknown)}; the names are {', '.join(KINDS)}")
    if options.rounds < 1 or min(options.ranks or [2]) < 2:
        parser.error("it takes at least one round and two ranks")
    if options.imb_source and not (options.imb_source / "src_c/Makefile").exists():
        parser.error(f"{options.imb_source} has no src_c/Makefile, so it is not IMB's source")
    return options


def find(name: str, options: argparse.Namespace, folder: Path) -> Library:
    given = options.use.get(name) or options.use.get({"ucx": "openmpi"}.get(name))
    prefix, *flags = given or [options.prefix if name == OURS else suites.installed(KINDS[name].package)]
    prefix = Path(prefix).expanduser().resolve()
    if missing := [path for path in ("bin/mpiexec", "lib/libmpi.so", "include/mpi.h") if not (prefix / path).exists()]:
        sys.exit(f"{name}: {prefix} has no {missing[0]}; name an installed tree, with --prefix or --use {name}=PREFIX")
    (folder / name).mkdir()
    return Library(name, prefix, flags, folder / name)


def main() -> int:
    options = parse()
    chosen = [word for word in options.words if word in SUITES] or SUITES[:2]
    words = [word.lower() for word in options.words if word not in SUITES] or [""]
    every = {
        "steps": suites.steps(),
        "programs": suites.programs(options.ranks or [2, 8]),
        "imb": suites.imb(options.ranks or [2, 3, 8], options.imb_source and options.imb_source.resolve()),
    }
    jobs = [
        replace(job, cases=cases)
        for suite in chosen
        for job in every[suite]
        if (cases := [case for case in job.cases if any(word in f"{case}, {job.label}".lower() for word in words)])
    ]
    if not jobs:
        sys.exit(f"no case of {' or '.join(chosen)} has {' or '.join(words)} in its name")
    ours = Path(options.use.get(OURS, [options.prefix])[0]).expanduser()
    is_packaged = OURS in options.libraries and any(job.cases[0] in suites.PACKAGED for job in jobs)
    missing = [name for name in ("libmpifort.so.12", "libmpi.so.40") if not (ours / "lib" / name).exists()]
    if is_packaged and ours.exists() and missing:
        sys.exit(f"LAMMPS and PETSc load {missing[0]}, which {ours} lacks; install with all ABIS")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        race = Race([find(name, options, Path(folder).resolve()) for name in dict.fromkeys(options.libraries)])
        for job in jobs:
            race.run(job, options.rounds)
    print(*race.report(IMB_ABOVE if options.above is None and chosen == ["imb"] else options.above or 0), sep="\n")
    return any(name == OURS for name, _ in race.failures)


if __name__ == "__main__":
    sys.exit(main())
