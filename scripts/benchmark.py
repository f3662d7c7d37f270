#!/usr/bin/env python3
"""Runs benchmarks/sweep.c on one or more MPI libraries, and prints the times side by side."""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "benchmarks/sweep.c"
Figures = dict[tuple[str, int], dict[str, list[float]]]


def run(prefix: Path, flags: list[str], program: Path) -> list[list[str]]:
    """Builds the program for one library if need be, and gives the words of its lines."""
    if not program.exists():
        paths = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
        subprocess.run(["cc", "-O2", "-w", str(SOURCE), *paths, "-lmpi", "-o", str(program)], check=True)
    environment = os.environ | {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    command = ["timeout", "600", f"{prefix}/bin/mpiexec", *flags, str(program)]
    output = subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL, text=True)
    return [words for words in map(str.split, output.splitlines()) if len(words) == 3 and words[1].isdigit()]


def plot(figures: Figures, names: list[str], path: Path) -> None:
    from matplotlib import pyplot

    cases = [case for case in dict.fromkeys(case for case, _ in figures) if "%" not in case]
    page, panels = pyplot.subplots(1, len(cases), figsize=(3.2 * len(cases), 3.4), sharey=True, layout="tight")
    for case, panel in zip(cases, panels, strict=True):
        sizes = [size for other, size in figures if other == case]
        for name in names:
            panel.loglog(sizes, [statistics.median(figures[case, size][name]) for size in sizes], ".-", label=name)
        panel.set(title=case, xlabel="bytes")
    panels[0].set_ylabel("microseconds")
    panels[0].legend()
    page.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="+", metavar="'NAME=PREFIX [MPIEXEC FLAGS]'")
    parser.add_argument("-n", default="2", help="ranks")
    parser.add_argument("--rounds", type=int, default=3, help="the libraries take turns; the median counts")
    parser.add_argument("--plot", type=Path, help="an image to write, which needs matplotlib")
    parser.add_argument("--folder", type=Path, help="where to build; on a cluster, a folder that all hosts see")
    arguments = parser.parse_args()
    libraries = {name: shlex.split(rest) for name, _, rest in (it.partition("=") for it in arguments.libraries)}
    for name, words in libraries.items():
        if not words or not Path(words[0], "bin/mpiexec").exists():
            sys.exit(f"{name}: give NAME=PREFIX, where PREFIX/bin/mpiexec exists")

    figures: Figures = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        for _ in range(arguments.rounds):
            for number, (name, (prefix, *flags)) in enumerate(libraries.items()):
                program = Path(folder, f"sweep{number}").resolve()
                for case, size, figure in run(Path(prefix).resolve(), [*flags, "-n", arguments.n], program):
                    figures[case, int(size)][name].append(float(figure))
    print("| Case | Bytes |", " | ".join(libraries), "|\n|---|" + "--:|" * (1 + len(libraries)))
    for (case, bytes_sent), row in figures.items():
        print(f"| {case} | {bytes_sent:,} |", " | ".join(f"{statistics.median(row[it]):.4g}" for it in libraries), "|")
    if arguments.plot:
        plot(figures, list(libraries), arguments.plot)


if __name__ == "__main__":
    main()
