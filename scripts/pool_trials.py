#!/usr/bin/env python3
"""Runs the task pool at scale and under kills. Each run checks its own results; docs/pool.md has the figures."""

import argparse
import os
import random
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from kill_trials import ROOT, orphans

PAYLOAD = "500000"
KILLED_AMONG = 5
JOURNAL_TASKS = 63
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


def spoil(journal: Path, chance: random.Random) -> str:
    """Cuts or damages one of the files, or none. Gives what the next run must say."""
    files = [file for file in sorted(journal.glob("*.journal")) if file.stat().st_size > 0]
    if not files or chance.random() < 0.5:
        return ""
    file = chance.choice(files)
    content = bytearray(file.read_bytes())
    place = chance.randrange(len(content))
    content[place] ^= 0xFF
    file.write_bytes(content[:place] if chance.random() < 0.5 else content)
    return f"{journal.name}/"


def resume_one(bench: Bench, built: Path, seconds: float, seed: int) -> tuple[int, bool]:
    """Kills a whole job, and runs it again. Gives the tasks that stayed done, and whether a file was spoilt."""
    chance, folder = random.Random(seed), bench.folder / str(seed)
    folder.mkdir()
    program = folder / "program"
    program.hardlink_to(built)
    ranks, notes = chance.randint(1, 3), folder / "ran"
    command = [*bench.mpiexec(ranks, 20), str(program), "journal"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as job:
        while not (folder / "journal").exists() and job.poll() is None:
            time.sleep(0.001)
        time.sleep(chance.random() * seconds / ranks)
        job.kill()
    while orphans(program):
        time.sleep(0.01)
    begun = len(notes.read_text().split()) if notes.exists() else 0
    warning = spoil(folder / "journal", chance)
    command = [*bench.mpiexec(chance.randint(1, 3), 20), str(program), "journal"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    counted = re.search(r"each task counted once: resumed=(\d+)", result.stdout)
    resumed = int(counted[1]) if counted else -1
    # With whole files, only the tasks that were running are run again.
    is_right = warning in result.stderr and 0 <= resumed <= begun and (warning or resumed >= begun - ranks)
    if result.returncode != 0 or not is_right:
        sys.exit(f"seed {seed} failed, after {begun} tasks had begun:\n{result.stdout}{result.stderr}")
    shutil.rmtree(folder)
    return resumed, bool(warning)


def resume(bench: Bench) -> None:
    program = bench.build("journal")
    began = time.monotonic()
    bench.run(*bench.mpiexec(1), program, "whole")
    seconds = time.monotonic() - began
    with ThreadPoolExecutor(2) as threads:
        trials = list(threads.map(lambda seed: resume_one(bench, program, seconds, seed), bench.seeds))
    partly = sum(0 < resumed < JOURNAL_TASKS for resumed, _ in trials)
    print(
        f"{len(trials)} jobs were killed and resumed with each task counted once; {partly} from part of the way, "
        f"and {sum(spoilt for _, spoilt in trials)} from a journal that was also cut or damaged, and said so"
    )
    (bench.folder / "small").mkdir()
    job = shlex.join([*bench.mpiexec(3), str(program), "small/journal"])
    full = f"mount -t tmpfs -o size=1m none small && ! {job} 2>error && grep 'write its journal.*No space' error"
    bench.run("unshare", "-rm", "sh", "-c", f"{full} && mount -o remount,size=20m small && {job}")


def coordinator(bench: Bench) -> None:
    optimised = ["--config", "profile.dev.package.campion-pool.opt-level=3"]
    test = ["cargo", "test", "-q", "-p", "campion-pool", "--lib", *optimised, "a_large_pool", "--", "--nocapture"]
    subprocess.run(test, cwd=ROOT, env=os.environ | {"POOL_AGENTS": str(bench.agents)}, check=True)


def main() -> None:
    runs = {run.__name__: run for run in [tree, spill, kills, hosts, resume, coordinator]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", choices=runs)
    parser.add_argument("--agents", type=int, help="256 for tree and hosts, and 10000 for coordinator")
    parser.add_argument("--trials", type=int, default=200, help="for kills and resume")
    parser.add_argument("--first-seed", type=int, default=0, help="for kills and resume")
    parser.add_argument("--ways", nargs="+", choices=["pool", "files"], default=["pool", "files"], help="for tree")
    parser.add_argument("--prefix", type=Path, default=ROOT / "target/stage", help="an installed tree")
    options = parser.parse_args()
    agents = options.agents or (10000 if options.run == "coordinator" else 256)
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(options.first_seed, options.first_seed + options.trials)
        runs[options.run](Bench(options.prefix.resolve() / "bin", Path(folder), agents, options.ways, seeds))


if __name__ == "__main__":
    main()
