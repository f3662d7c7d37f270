"""What check mode says in a job's output, and the mistakes that the suites are known to make."""

import re
from fnmatch import fnmatch
from pathlib import Path

MISTAKES = Path(__file__).resolve().parents[2] / "tests/suite-mistakes.txt"
REMARK = re.compile(r"^.*check: (?:\S+ )*?(?:note|warning): .*\[([\w-]+)\]$", re.MULTILINE)
FINDING = re.compile(r"check: .*\[([\w-]+)\]$|^mpiexec: (deadlock)", re.MULTILINE)


def without_remarks(output: str) -> str:
    """Warnings and notes are about what the standard allows."""
    return REMARK.sub("", output)


def kinds_found(output: str) -> set[str]:
    return {kind or deadlock for kind, deadlock in FINDING.findall(without_remarks(output))}


def mistakes() -> list[list[str]]:
    """A pattern of tests, the kinds of finding with commas between, and the reason."""
    return [line.split(maxsplit=2) for line in MISTAKES.read_text().splitlines() if line and not line.startswith("#")]


def verdict(test: str, kinds: set[str]) -> tuple[str, str]:
    """For a test that has findings of these kinds."""
    for pattern, known, reason in mistakes():
        if fnmatch(test, pattern) and kinds <= set(known.split(",")):
            return "skipped", f"{pattern} has a real mistake: {reason}"
    return "failed", f"check mode finds {', '.join(sorted(kinds))}"
