#!/usr/bin/env python3
"""Kills one of four ranks at a random moment, many times over, and gives the time that the others take to notice."""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORKLOADS = ["messages", "collectives", "agreement"]
LAYOUTS = {"one host": [], "two hosts": ["-launcher", "fork", "-hosts", "a:2,b:2"]}
RANKS = 4


def orphans(program: Path) -> list[str]:
    processes = [entry for entry in Path("/proc").iterdir() if entry.name.isdigit()]
    links = {entry.name: executable_of(entry) for entry in processes}
    return [pid for pid, executable in links.items() if executable == str(program)]


def executable_of(process: Path) -> str:
    try:
        return os.readlink(process / "exe")
    except OSError:
        return ""


def trial(command: list[str], program: Path) -> float:
    """The seconds from the kill until the last survivor had an error."""
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    lines = [line.split() for line in result.stdout.splitlines()]
    if result.returncode != 0 or lines.count(["recovered"]) != RANKS - 1 or orphans(program):
        sys.exit(f"failed, with orphans {orphans(program)}: {' '.join(command)}\n{result.stdout}{result.stderr}")
    killed, noticed = ([float(line[1]) for line in lines if line[0] == word] for word in ["killed", "noticed"])
    return max(noticed) - killed[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", type=int, nargs="?", default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--prefix", type=Path, default=ROOT / "target/stage", help="an installed tree")
    options = parser.parse_args()
    os.environ["CAMPION_TCP_INTERFACES"] = "lo"
    times: dict[tuple[str, str], list[float]] = {case: [] for case in itertools.product(WORKLOADS, LAYOUTS)}
    with tempfile.TemporaryDirectory() as folder:
        program, tools = Path(folder) / "kills", options.prefix / "bin"
        source = ROOT / "tests/c/recovery/kills.c"
        subprocess.run([tools / "mpicc", "-O2", "-I", ROOT / "tests/c", source, "-o", program], check=True)
        for seed, (workload, layout) in enumerate(itertools.islice(itertools.cycle(times), options.trials), options.first_seed):
            launch = [str(tools / "mpiexec"), "--survive", "--timeout", "30", *LAYOUTS[layout], "-n", str(RANKS)]
            times[workload, layout].append(trial([*launch, str(program), workload, str(seed)], program))
    print("| Workload | Layout | Trials | Median, ms | Worst, ms |\n|---|---|---|---|---|")
    for (workload, layout), seconds in [*times.items(), (("all", ""), list(itertools.chain(*times.values())))]:
        if seconds:
            median, worst = 1000 * statistics.median(seconds), 1000 * max(seconds)
            print(f"| {workload} | {layout} | {len(seconds)} | {median:.1f} | {worst:.1f} |")


if __name__ == "__main__":
    main()
