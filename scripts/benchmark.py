#!/usr/bin/env python3
"""Runs benchmarks/sweep.c, or Intel's benchmarks, on MPI libraries, and prints the times side by side."""

import argparse
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
IMB_CASES = "PingPong Sendrecv Exchange Bcast Reduce Allreduce Allgather Reduce_scatter Alltoall"
IMB_SIZES = [0, 8, 64, 512, *(kib << 10 for kib in (4, 16, 32, 64, 128, 256, 1024, 4096, 16384))]
Figures = dict[tuple[str, int], dict[str, list[float]]]
Rows = Iterator[tuple[str, int, float]]


def launch(prefix: Path, arguments: list[str], **variables: str) -> list[list[str]]:
    """The words of each line that a job prints."""
    environment = os.environ | {"PATH": f"{prefix}/bin:{os.environ['PATH']}"} | variables
    command = ["timeout", "600", f"{prefix}/bin/mpiexec", *arguments]
    output = subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL, text=True)
    return [line.split() for line in output.splitlines() if line.strip()]


def run_sweep(prefix: Path, flags: list[str], program: Path) -> Rows:
    if not program.exists():
        paths = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
        subprocess.run(["cc", "-O2", "-w", ROOT / "benchmarks/sweep.c", *paths, "-lmpi", "-o", program], check=True)
    for words in launch(prefix, [*flags, str(program)]):
        if len(words) == 3 and words[1].isdigit():
            yield words[0], int(words[1]), float(words[2])


def run_imb(prefix: Path, flags: list[str], program: Path, arguments: list[str]) -> Rows:
    """Gives the time of the slowest rank."""
    if not (prefix / "lib/libmpi.so.12").exists():
        sys.exit(f"--imb needs a library with MPICH's ABI, and {prefix}/lib has no libmpi.so.12")
    if not program.exists():
        shutil.copy(Path(subprocess.check_output([ROOT / "scripts/fetch", "imb"], text=True).strip(), "IMB-MPI1"), program)
    sizes = program.with_suffix(".sizes")
    sizes.write_text("".join(f"{size}\n" for size in IMB_SIZES))
    case, column = "", 0
    # Sizes are cut down to what -msglog allows.
    for words in launch(prefix, [*flags, str(program), "-msglog", "24", "-msglen", str(sizes), *arguments], LD_LIBRARY_PATH=f"{prefix}/lib"):
        if words[:2] == ["#", "Benchmarking"]:
            case = words[2]
        elif words[0] == "#bytes":
            column = words.index("t_max[usec]" if "t_max[usec]" in words else "t[usec]")
        elif words[0].isdigit() and len(words) > column:
            yield case, int(words[0]), float(words[column])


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
    parser.add_argument("--imb", nargs="?", const=IMB_CASES, metavar="'ARGUMENTS'", help="run IMB-MPI1 instead")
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
                job = Path(prefix).resolve(), [*flags, "-n", arguments.n], Path(folder, f"sweep{number}").resolve()
                rows = run_imb(*job, ["-npmin", arguments.n, *shlex.split(arguments.imb)]) if arguments.imb else run_sweep(*job)
                for case, size, figure in rows:
                    figures[case, size][name].append(figure)
    print("| Case | Bytes |", " | ".join(libraries), "|\n|---|" + "--:|" * (1 + len(libraries)))
    for (case, bytes_sent), row in figures.items():
        print(f"| {case} | {bytes_sent:,} |", " | ".join(f"{statistics.median(row[it]):.4g}" for it in libraries), "|")
    if arguments.plot:
        plot(figures, list(libraries), arguments.plot)


if __name__ == "__main__":
    main()
