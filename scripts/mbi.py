#!/usr/bin/env python3
"""Runs the programs of the MPI Bugs Initiative under check mode, and scores the verdicts.

A program counts as flagged if any of its runs gives a finding, a warning of check mode's, a deadlock report or an
MPI error. A note does not count, nor does a crash, an abort of the program's own or a time-out. A correct
program that ends in any of those three ways counts as a false finding. The goal is for findings that name the cause.
"""

import argparse
import hashlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from conformance.library import ROOT, TIMED_OUT, environment_of, fetch

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "campion/mbi-programs"
GOAL = 0.98
CORRECT = "OK"
RUN = re.compile(r"^\s*\$ mpirun -np (\d+) .*\$\{EXE\}(.*)\n\s*\| *(?:ERROR: *)?(\w+)", re.MULTILINE)
ERROR = r"check: (?!rank \d+: (?:note|warning):)|^mpiexec: deadlock|\bMPIX?_ERR_[A-Z]"
WARNING = r"check: rank \d+: warning:"
NOTE = r"check: rank \d+: note:"

LEAK = r"has not freed .*\d {}"
EPOCH = r"MPI_ERR_RMA_SYNC|\[[\w-]*(?:epoch|assert)[\w-]*\]"
CONFLICT = r"\[buffer-(?:changed|overlap)\]|\[[\w-]*(?:conflict|race)\]"
ORDER = r"\[collective-(?:call|missing)\]|\[message-lost\]|^mpiexec: deadlock|MPIX_ERR_PROC_FINALIZED"
# A deadlock's report shows two ranks that wait on different communicators.
TWO_COMMUNICATORS = r"waits for .* on ((?:MPI_COMM_|a |the ).*)\n(?:.*\n)*?.*waits for .* on (?!\1$)(?:MPI_COMM_|a |the )"
# For each of the suite's labels, the words that name its cause.
CAUSES = {
    "BufferingHazard": r"only because small sends are buffered",
    "CallMatching": ORDER,
    "CommunicatorLeak": LEAK.format("communicator"),
    "CommunicatorMatching": rf"waiting, but on|{TWO_COMMUNICATORS}",
    "DatatypeMatching": r"\[(?:message|collective)-type\]",
    "DoubleEpoch": EPOCH,
    "GlobalConcurrency": CONFLICT,
    "GroupLeak": LEAK.format("group"),
    "IHCallMatching": ORDER,
    "InvalidBuffer": r"MPI_ERR_(?:BUFFER|BASE|SIZE|RMA_RANGE)|base is a null pointer|\[(?:buffer|window)-[\w-]+\]",
    "InvalidCommunicator": r"MPI_ERR_(?:COMM|TOPOLOGY)",
    "InvalidDatatype": r"MPI_ERR_TYPE",
    "InvalidOperator": r"MPI_ERR_OP",
    "InvalidOtherArg": r"MPI_ERR_(?:ARG|DIMS)",
    "InvalidRoot": r"MPI_ERR_ROOT",
    "InvalidSrcDest": r"MPI_ERR_RANK",
    "InvalidTag": r"MPI_ERR_TAG",
    "LocalConcurrency": CONFLICT,
    "MessageRace": r"\[wildcard-\w+\]",
    "MissingEpoch": EPOCH,
    "MissingStart": r"not been started",
    "MissingWait": r"\[request-(?:leak|active)\]",
    "OperatorLeak": LEAK.format("operation"),
    "OperatorMatching": r"\[collective-operation\]",
    "RequestLeak": LEAK.format("persistent"),
    "RootMatching": r"\[collective-root\]",
    "TagMatching": r"but has tag",
    "TypeLeak": LEAK.format("datatype"),
}
# Labels that the standard does not bear out. They are scored as they stand.
DISPUTED = {
    r"P2PCallMatching_I?[sS]end_.*_ok": "both ranks send first, which works only if a send is buffered",
    r"ReqLifecycle_MissingWait_(Isend|Send_init)_": "the send's request is freed, which is allowed",
    r"InvalidParam_Src_": "the source -1 is MPI_PROC_NULL in MPICH's ABI",
    r"MessageRace_tag_2_2_": "no wildcard has two senders; the second receive has no send",
}


@dataclass
class Outcome:
    name: str
    label: str
    output: str
    has_timed_out: bool = False
    has_failed: bool = False

    def says(self, *patterns: str) -> bool:
        return any(re.search(pattern, self.output, re.MULTILINE) for pattern in patterns)

    @property
    def is_flagged(self) -> bool:
        return self.says(ERROR, WARNING)

    @property
    def names_cause(self) -> bool:
        return self.is_flagged and self.label in CAUSES and self.says(CAUSES[self.label])


def digest(paths: list[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


def generate(suite: Path) -> list[Path]:
    scripts = sorted(suite.resolve().glob("scripts/generators/*.py"))
    if not scripts:
        sys.exit(f"{suite} has no scripts/generators; give a checkout of the MPI Bugs Initiative")
    folder = CACHE / digest(scripts)
    if not (folder / "complete").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for generator in (path for path in scripts if path.name.endswith("Generator.py")):
            subprocess.run([sys.executable, "-B", generator], cwd=folder, stdout=subprocess.DEVNULL, check=True)
        (folder / "complete").touch()
    return sorted(folder.glob("*.c"))


def compiled(source: Path, headers: str, environment: dict[str, str]) -> Path:
    """Programs load the library when they start, so they last until its headers change."""
    program = source.parent / headers / source.stem
    if not program.exists():
        program.parent.mkdir(exist_ok=True)
        unfinished = program.with_suffix(f".{os.getpid()}")
        subprocess.run(["mpicc", "-g", "-w", "-pipe", source, "-o", unfinished], env=environment, check=True)
        unfinished.rename(program)
    return program


def run(source: Path, headers: str, environment: dict[str, str], logs: Path, seconds: int) -> Outcome:
    program, runs = compiled(source, headers, environment), dict.fromkeys(RUN.findall(source.read_text()))
    if not runs:
        sys.exit(f"{source} does not say how it is run and what is expected; give a checkout of mquinson/MBI")
    label = next((label for _, _, label in runs if label != CORRECT), CORRECT)
    outcome = Outcome(source.stem, label, "")
    for ranks, arguments, _ in runs:
        command = ["timeout", "-k", "5", str(seconds), "mpiexec", "--check", "-n", ranks, str(program)]
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            quiet = subprocess.DEVNULL
            words = command + shlex.split(arguments)
            status = subprocess.call(words, env=environment, stdin=quiet, stdout=quiet, stderr=errors)
            errors.seek(0)
            outcome.output += errors.read()
        outcome.has_timed_out |= status == TIMED_OUT
        outcome.has_failed |= status != 0
    (logs / f"{source.stem}.log").write_text(outcome.output)
    return outcome


def f1(outcomes: list[Outcome], title: str, is_flagged: Callable[[Outcome], bool]) -> float:
    wrong = [it for it in outcomes if it.label != CORRECT]
    found = sum(map(is_flagged, wrong))
    false = sum(is_flagged(it) or it.has_failed for it in outcomes if it.label == CORRECT)
    score = 2 * found / (found + false + len(wrong)) if false or wrong else 1.0
    print(f"F1 {score:.4f} {title}: {found} of {len(wrong)} found, {false} of {len(outcomes) - len(wrong)} false")
    return score


def show(title: str, outcomes: list[Outcome]) -> None:
    names = defaultdict(list)
    for outcome in outcomes:
        names[outcome.label].append(outcome.name)
    print(f"\n{title}: {len(outcomes)}")
    for label in sorted(names):
        print(f"  {label}, {len(names[label])}:", *names[label][:8], *["..."] * (len(names[label]) > 8))


def report(outcomes: list[Outcome]) -> float:
    print(f"{'':22} {'programs':>8} {'flagged':>8} {'with the cause':>15}")
    for label in sorted({it.label for it in outcomes}):
        these = [it for it in outcomes if it.label == label]
        flagged, named = sum(it.is_flagged for it in these), sum(it.names_cause for it in these)
        print(f"{label:22} {len(these):8} {flagged:8} {named if label != CORRECT else '':15}")
    wrong = [it for it in outcomes if it.label != CORRECT]
    show("Missed", [it for it in wrong if not it.is_flagged])
    show("Flagged, but not for the labelled cause", [it for it in wrong if it.is_flagged and not it.names_cause])
    correct = [it for it in outcomes if it.label == CORRECT]
    show("Flagged or failed, though labelled correct", [it for it in correct if it.is_flagged or it.has_failed])
    show("Timed out", [it for it in outcomes if it.has_timed_out])
    print("\nLabelled against the standard, and scored as labelled:")
    for pattern, reason in DISPUTED.items():
        print(f"  {pattern}, {sum(bool(re.match(pattern, it.name)) for it in outcomes)}: {reason}")
    print()
    f1(outcomes, "without warnings", lambda it: it.says(ERROR))
    f1(outcomes, "with notes too", lambda it: it.says(ERROR, WARNING, NOTE))
    f1(outcomes, "whatever the cause", lambda it: it.is_flagged)
    title = f"over {len(outcomes)} programs, with the cause"
    return f1(outcomes, title, lambda it: it.is_flagged if it.label == CORRECT else it.names_cause)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="regular expressions for parts of programs' names; default: all")
    parser.add_argument("-s", "--suite", type=Path, help="a checkout of mquinson/MBI; by default it is fetched")
    parser.add_argument("-p", "--prefix", type=Path, default=ROOT / "target/stage", help="Campion's installed tree")
    parser.add_argument("-j", "--jobs", type=int, default=2 * len(os.sched_getaffinity(0)), help="runs at once")
    parser.add_argument("-e", "--every", type=int, default=1, help="takes only one program in so many")
    parser.add_argument("-t", "--timeout", type=int, default=20, help="seconds for each run")
    options = parser.parse_args()
    prefix, logs = options.prefix.resolve(), ROOT / "target/mbi"
    sources = [it for it in generate(options.suite or fetch("mbi")) if re.search("|".join(options.names), it.stem)]
    if not sources:
        parser.error("no program has such a name")
    logs.mkdir(parents=True, exist_ok=True)
    headers = digest(sorted((prefix / "include").glob("*.h")))
    job = partial(run, headers=headers, environment=environment_of(prefix), logs=logs, seconds=options.timeout)
    with ThreadPoolExecutor(options.jobs) as pool:
        score = report(list(pool.map(job, sources[:: options.every])))
    print(f"What each program printed is in {logs}.")
    return int(score < GOAL)


if __name__ == "__main__":
    sys.exit(main())
