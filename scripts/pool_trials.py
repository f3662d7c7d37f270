#!/usr/bin/env python3
"""Runs the task pool at scale and under kills. Each run checks its own results; docs/pool.md has the figures."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from kill_trials import ROOT, orphans

PAYLOAD = "500000"
KILLED_AMONG = 5
LAYOUTS = {"one host": [], "five hosts": ["-launcher", "fork", "-hosts", "a,b,c,d,e"]}


@dataclass
class Bench:
    tools: Path
    folder: Path
    agents: int
    ways: list[str]
    seeds: range

    def build(self, name: str) -> Path:
        program, tests = self.folder / name, ROOT / "tests/c"
        subprocess.run([self.tools / "mpicc", "-O2", "-I", tests, tests / f"pool/{name}.c", "-o", program], check=True)
        return program

    def mpiexec(self, ranks: int, seconds: int = 280) -> list[str]:
        return [str(self.tools / "mpiexec"), "--timeout", str(seconds), "-n", str(ranks)]

    def run(self, *command: str | Path) -> None:
        subprocess.run(command, cwd=self.folder, check=True)


def tree(bench: Bench) -> None:
    program = bench.build("tree")
    for way in bench.ways:
        for tasks in ["10000", "1000"]:
            bench.run(*bench.mpiexec(bench.agents), program, way, tasks, PAYLOAD)


def spill(bench: Bench) -> None:
    bench.run("env", "CAMPION_SINGLE_COPY=0", *bench.mpiexec(3), bench.build("room"))


def hosts(bench: Bench) -> None:
    names = ",".join(f"host{number}:{-(-bench.agents // 16)}" for number in range(1, 17))
    job = [*bench.mpiexec(bench.agents), "-hosts", names, str(bench.build("tree")), "pool", "10000", PAYLOAD, "60"]
    bench.run(ROOT / "scripts/cluster", "-n", "16", "ssh", *job)


def kill_one(bench: Bench, built: Path, seed: int) -> list[dict[str, float]]:
    """What each survivor says. The program gets a name of its own, by which orphans are found."""
    program, layout = built.with_suffix(f".{seed}"), list(LAYOUTS)[seed % 2]
    program.hardlink_to(built)
    command = [*bench.mpiexec(KILLED_AMONG, 20), "--survive", *LAYOUTS[layout], str(program), str(seed)]
    environment = os.environ | {"CAMPION_TCP_INTERFACES": "lo"}
    result = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    lines = [line.split()[1:] for line in result.stdout.splitlines() if line.startswith("counted ")]
    agree = len({tuple(line[:-1]) for line in lines}) == 1
    if result.returncode != 0 or len(lines) != KILLED_AMONG - 1 or not agree or orphans(program):
        sys.exit(f"failed, with orphans {orphans(program)}: {' '.join(command)}\n{result.stdout}{result.stderr}")
    return [{word.split("=")[0]: float(word.split("=")[1]) for word in line} for line in lines]


def kills(bench: Bench) -> None:
    program = bench.build("killed")
    with ThreadPoolExecutor(3) as threads:
        trials = list(threads.map(lambda seed: kill_one(bench, program, seed), bench.seeds))
    print(f"{len(trials)} trials; the coordinator died in {sum(trial[0]['victim'] == 0 for trial in trials)}")
    for copies in [1, 2]:
        lost = [trial[0]["lost"] > 0 for trial in trials if trial[0]["copies"] == copies]
        print(f"copies={copies}: {len(lost)} trials, of which {sum(lost)} reported lost tasks")
    delays = [delay for trial in trials if (delay := max(survivor["noticed_ms"] for survivor in trial)) > 0]
    if delays:
        print(
            f"in {len(delays)} trials a progress callback showed the death before the end: "
            f"after {statistics.median(delays):.0f} ms at the median, and {max(delays):.0f} ms at worst"
        )


def main() -> None:
    runs = {run.__name__: run for run in [tree, spill, kills, hosts]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", choices=runs)
    parser.add_argument("--agents", type=int, default=256, help="for tree and hosts")
    parser.add_argument("--trials", type=int, default=250, help="for kills")
    parser.add_argument("--first-seed", type=int, default=0, help="for kills")
    parser.add_argument("--ways", nargs="+", choices=["pool", "files"], default=["pool", "files"], help="for tree")
    parser.add_argument("--prefix", type=Path, default=ROOT / "target/stage", help="an installed tree")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(options.first_seed, options.first_seed + options.trials)
        runs[options.run](Bench(options.prefix.resolve() / "bin", Path(folder), options.agents, options.ways, seeds))


if __name__ == "__main__":
    main()
