"""Each test's latest verdict under each library, kept in a file so that runs can be made in parts."""

import csv
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple


class Result(NamedTuple):
    area: str
    test: str
    verdict: str  # passed, failed or skipped
    reason: str = ""


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, library: str, results: list[Result]) -> None:
        with open(self.folder / f"{library}.csv", "a", newline="") as file:
            csv.writer(file).writerows(results)

    def of(self, library: str) -> dict[tuple[str, str], Result]:
        path = self.folder / f"{library}.csv"
        rows = csv.reader(path.read_text().splitlines()) if path.exists() else ()
        return {(row[0], row[1]): Result(*row) for row in rows}

    def table(self, libraries: list[str]) -> str:
        """Markdown, with passed / failed / skipped in each cell."""
        counts: defaultdict[str, defaultdict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        for library in libraries:
            for result in self.of(library).values():
                counts[result.area][library][result.verdict] += 1
        columns = [library for library in libraries if self.of(library)]
        rows = [["Passed / failed / skipped", *columns], ["---", *["--:"] * len(columns)]]
        for area, row in sorted(counts.items()):
            cells = ("{passed} / {failed} / {skipped}".format_map(row[name]) if row[name] else "" for name in columns)
            rows.append([area, *cells])
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    def shortfalls(self, library: str) -> list[str]:
        """What fails here, and what is skipped here though MPICH passes it, folded by reason."""
        peer = self.of("mpich")
        lines = Counter[str]()
        for key, result in self.of(library).items():
            theirs = peer[key].verdict if key in peer else "has not run"
            if result.verdict == "failed":
                lines[f"{result.area}: {result.test} failed ({result.reason}); MPICH {theirs}"] += 1
            elif result.verdict == "skipped" and theirs == "passed":
                lines[f"{result.area}: skipped though MPICH passed: {result.reason}"] += 1
        return [f"{library}, {line}" + (f" ({count} tests)" if count > 1 else "") for line, count in lines.items()]
