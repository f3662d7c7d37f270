"""Lets the libraries take turns at jobs, and makes tables of their times."""

import math
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benchmarking.libraries import CORES, KINDS, OURS, Library, Run

# A peer that takes this many times as long as the best peer is not run on that case again.
FAR_BEHIND = 4
# In seconds: the limit of any launch, and what a peer gets to start and end one with more ranks than cores.
LIMIT = 120
START = 3

# A table's title, and the row's.
Row = tuple[str, str]
# For each case that ended well, its figures.
Figures = dict[str, dict[Row, float]]
# For each library, its time in each round in which it has one.
Times = dict[str, dict[int, float]]


@dataclass
class Job:
    """Cases that one launch runs in order. `start` gives nothing for a library that cannot run them."""

    label: str
    ranks: int
    cases: list[str]
    start: Callable[[Library, list[str], float], tuple[Run, Figures] | None]
    # Whether its first figure is the time of the launch itself.
    is_timed_whole: bool = False


class Race:
    def __init__(self, libraries: list[Library]) -> None:
        self.libraries = libraries
        self.times: dict[Row, Times] = defaultdict(lambda: defaultdict(dict))
        self.rows: dict[tuple[str, str], list[Row]] = {}
        self.dropped: set[tuple[str, str, str]] = set()
        self.own_seconds: dict[str, float] = {}
        # What a peer's time is known to exceed.
        self.bounds: dict[Row, dict[str, float]] = defaultdict(dict)
        self.failures: list[tuple[str, str]] = []

    def run(self, job: Job, rounds: int) -> None:
        for number in range(rounds):
            # Campion goes first in the first round, and no library always follows the same other.
            for library in sorted(self.libraries, key=lambda it: it.name != OURS)[:: -1 if number % 2 else 1]:
                self.take_turn(job, library, number)
            for case in job.cases:
                rows = [self.times[row] for row in self.rows.get((job.label, case), [])]
                for name in {name for times in rows for name in times} - {OURS}:
                    if all(
                        name not in it or median(it[name]) > FAR_BEHIND * median(it[best_peer(it) or name])
                        for it in rows
                    ):
                        self.dropped.add((job.label, case, name))

    def take_turn(self, job: Job, library: Library, number: int) -> None:
        cases = [case for case in job.cases if (job.label, case, library.name) not in self.dropped]
        own = self.own_seconds.get(job.label)
        # Some libraries spin while another rank needs the core, and would take hours.
        limit = (
            START + (1 if job.is_timed_whole else 3) * own
            if own and job.ranks > CORES and library.name != OURS
            else LIMIT
        )
        while cases and (started := job.start(library, cases, limit)):
            run, figures = started
            if library.name == OURS and not run.status:
                self.own_seconds.setdefault(job.label, run.seconds)
            elif run.has_timed_out and job.is_timed_whole:
                for row in self.rows.get((job.label, cases[0]), [])[:1]:
                    self.bounds[row][library.name] = limit
            print(f"{job.label}, round {number + 1}, {library.kind.title}: {run.seconds:.1f} s", file=sys.stderr)
            for case, found in figures.items():
                self.rows[job.label, case] = list(found)
                for row, figure in found.items():
                    self.times[row][library.name][number] = figure
            cases = [case for case in cases if case not in figures]
            # After a crash, the later cases get a launch of their own.
            lost, cases = (cases, []) if run.has_timed_out else (cases[:1], cases[1:])
            self.dropped |= {(job.label, case, library.name) for case in lost}
            if lost or run.status:
                fate = f"was ended after {limit:.1f} s" if run.has_timed_out else f"failed (status {run.status})"
                self.failures.append((library.name, f"{job.label}: {fate} at {lost[0] if lost else 'its end'}"))
                print(self.failures[-1][1], "" if run.has_timed_out else run.output[-1000:], file=sys.stderr)

    def table(self, title: str, above: float) -> Iterator[str]:
        """Shows the rows whose ratio is more than `above`, or that have none. The summary counts all."""
        names = [library.name for library in self.libraries]
        rows = {row: times for (table, row), times in self.times.items() if table == title}
        ratios = {row: found for row, times in rows.items() if (found := ratio(times))}
        yield f"| {title} | " + " | ".join(KINDS[name].title for name in names) + " | Ratio |"
        yield "|---|" + "--:|" * (len(names) + 1)
        for row, times in rows.items():
            if ratios.get(row, math.inf) > above:
                bounds = self.bounds[title, row]
                cells = {name: f"> {rounded(bound)}" for name, bound in bounds.items()}
                cells |= {name: rounded(median(rounds)) for name, rounds in times.items()}
                last = f"< {median(times[OURS]) / min(bounds.values()):.2f}" if bounds else ""
                last = f"{ratios[row]:.2f}" if row in ratios else last
                yield "| " + " | ".join([row, *(cells.get(name, "") for name in names), last]) + " |"
        if ratios:
            worst = max(ratios, key=lambda row: ratios[row])
            summary = (
                f"\nMedian ratio {statistics.median(ratios.values()):.2f}; worst {ratios[worst]:.2f}, for {worst}."
            )
            behind = sum(it > (above or 1) for it in ratios.values())
            yield f"{summary} {behind} of {len(ratios)} are above {above or 1}."

    def report(self, above: float) -> Iterator[str]:
        for title in dict.fromkeys(title for title, _ in self.times):
            yield "\n".join(self.table(title, above)) + "\n"
        yield from (f"- {KINDS[name].title}, {text}." for name, text in self.failures)


def median(rounds: dict[int, float]) -> float:
    return statistics.median(rounds.values())


def best_peer(times: Times) -> str | None:
    return min((name for name in times if name != OURS), key=lambda name: median(times[name]), default=None)


def ratio(times: Times) -> float | None:
    """A machine's speed drifts, so only times of the same round are divided."""
    peer = best_peer(times)
    if peer is None or OURS not in times:
        return None
    each = [time / times[peer][number] for number, time in times[OURS].items() if number in times[peer]]
    return statistics.median(each) if each else None


def rounded(figure: float) -> str:
    """To three digits."""
    return f"{float(f'{figure:.3g}'):,.{max(0, 2 - math.floor(math.log10(figure)))}f}"
