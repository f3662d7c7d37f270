#!/usr/bin/env python3
"""Races Campion's Python executor against others, on empty tasks and on a tree of 500 KB tasks.

All runs in a network namespace that has only loopback. The status is 1 unless Campion with no launcher is
at least twice as fast as the best of the others on both.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ISOLATED = ["unshare", "--map-root-user", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
ISOLATED += ["sh", "-ec", 'ip link set lo up; hostname localhost; "$@"', "sh"]
SETTINGS = {"OPENBLAS_NUM_THREADS": "1", "CAMPION_TCP_INTERFACES": "lo"}
# Campion's workers keep the memory that their tasks free, so let all do that.
SETTINGS |= {"MALLOC_MMAP_THRESHOLD_": str(30 << 20), "MALLOC_TRIM_THRESHOLD_": str(60 << 20)}
OURS = "Campion"


def fetch(name: str) -> Path:
    return Path(subprocess.check_output([ROOT / "scripts/fetch", name], text=True).strip())


def contenders(prefix: Path, workers: int) -> dict[str, list[object]]:
    python, mpich = fetch("executors") / "bin/python", fetch("mpich-peer")

    def program(name: str, count: int = workers) -> list[object]:
        return [ROOT / "benchmarks/executors/contender.py", name, count]

    def on(tree: Path, ranks: int, *flags: str) -> list[object]:
        return ["env", f"LD_LIBRARY_PATH={tree}/lib", tree / "bin/mpiexec", *flags, "-n", ranks, python]

    # Faster than its defaults: it makes no extra copy, and does not sleep. MPICH would spin on the others' cores.
    futures = ["env", "MPI4PY_FUTURES_USE_PKL5=1", "MPI4PY_FUTURES_BACKOFF=0", "MPIR_CVAR_CH4_PROGRESS_THROTTLE=1"]
    futures += ["MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=200"]
    ours = ["env", f"PYTHONPATH={prefix}/lib/python"]
    apart = on(prefix, workers + 1, "-launcher", "fork", "-hosts", f"a:1,b:{workers}")
    return {
        OURS: [*ours, python, *program("campion")],
        f"{OURS} under mpiexec": [*ours, *on(prefix, workers), *program("campion", 1)],
        f"{OURS}, workers on another host": [*ours, *apart, *program("campion_elsewhere", 1)],
        "mpi4py.futures, workers on another host": [*futures, *apart, "-m", "mpi4py.futures", *program("mpi4py")],
        "mpi4py.futures on Campion": [*futures, *on(prefix, workers + 1), "-m", "mpi4py.futures", *program("mpi4py")],
        "mpi4py.futures on MPICH": [*futures, *on(mpich, workers + 1), "-m", "mpi4py.futures", *program("mpi4py")],
        "Dask": [python, *program("dask")],
        "Ray": [python, *program("ray")],
        "HyperQueue": [python, *program("hyperqueue")],
    }


def measure(command: list[object]) -> dict[str, float]:
    words = [*ISOLATED, "timeout", "60", *map(str, command)]
    run = subprocess.run(words, env=os.environ | SETTINGS, capture_output=True, text=True, check=False)
    if run.returncode:
        sys.exit(f"{run.stdout}{run.stderr}status {run.returncode} from: {' '.join(words)}")
    (line,) = [line for line in run.stdout.splitlines() if line.startswith('{"empty"')]
    return dict(json.loads(line))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, default=ROOT / "target/stage", help="Campion's installed tree")
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("names", nargs="*", help="only these rows")
    options = parser.parse_args()
    commands = contenders(options.prefix.resolve(), options.workers)
    if unknown := set(options.names) - set(commands):
        parser.error(f"no row is named {unknown.pop()!r}; the rows are {', '.join(commands)}")
    print("| Tasks a second | Empty | Tree of 500 KB |\n|---|---|---|")
    rates = {}
    for name in options.names or commands:
        rates[name] = rate = measure(commands[name])
        print(f"| {name} | {rate['empty']:,.0f} | {rate['tree']:,.0f} |", flush=True)
    others = [rate for name, rate in rates.items() if not name.startswith(OURS)]
    if OURS not in rates or not others:
        return 0
    leads = [rates[OURS][kind] / max(rate[kind] for rate in others) for kind in ("empty", "tree")]
    print(f"\n{OURS} is {leads[0]:.1f} and {leads[1]:.1f} times as fast as the best of the others.")
    return min(leads) < 2


if __name__ == "__main__":
    sys.exit(main())
