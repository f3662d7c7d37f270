"""mpi4py's own tests: its wheel on MPICH's or Open MPI's ABI, or a build from source on the standard ABI."""

import re
import subprocess
import sys
import tempfile

import findings
from library import Library, fetch
from results import Result

# Each rank writes a file of its own, since unittest prints half lines.
REDIRECT = 'exec "$@" 2>"$0.$PMI_RANK"'
VERSION = "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; print(MPI.Get_library_version())"


def verdicts(logs: list[str]) -> dict[str, tuple[str, str]]:
    """From unittest's verbose output. A test fails if it does on any rank, and is skipped if it is on all."""
    found = {test: ("passed", "") for test in re.findall(r"^\w+ \(([\w.]+)\)", "".join(logs), re.MULTILINE)}
    skips = [dict(re.findall(r"^\w+ \(([\w.]+)\) \.\.\. skipped (.*)", log, re.MULTILINE)) for log in logs]
    for test, reason in skips[0].items() if skips else ():
        if all(test in others for others in skips):
            found[test] = ("skipped", reason)
    for kind, test in re.findall(r"^(FAIL|ERROR|UNEXPECTED SUCCESS): \w+ \(([\w.]+)\)", "".join(logs), re.MULTILINE):
        found[test] = ("failed", kind.lower())
    # A run that is cut short prints no summary, so its verdicts are taken line by line.
    for test in re.findall(r"^\w+ \(([\w.]+)\) \.\.\. (?:FAIL|ERROR|)$", "\n".join(logs), re.MULTILINE):
        if not all("\nRan " in log for log in logs):
            found[test] = ("failed", "in a run that was cut short")
    return found


class Mpi4pySuite:
    def __init__(self, library: Library, seconds: int | None, numpy: bool) -> None:
        self.library, self.seconds, self.numpy = library, seconds or 7200, numpy
        self.source = fetch("mpi4py")
        installed = fetch("mpi4py-standard", library.environment) if library.name == "standard" else self.source
        self.python = str(installed / "bin/python")
        loaded = subprocess.check_output([self.python, "-c", VERSION], env=library.environment, text=True)
        if not loaded.startswith("MPICH" if library.name == "mpich" else "Campion") or (
            ("libmpi.so.40" in loaded) != (library.name == "openmpi")
        ):
            sys.exit(f"mpi4py loads the wrong library for {library.name}: {loaded}")

    def jobs(self, part: str) -> dict[str, list[str]]:
        """Python's arguments for each job of a part: nothing for all of the suite, `futures`, or modules."""
        tests = [str(self.source / "test/main.py"), "--no-builddir", "-v", *([] if self.numpy else ["--no-numpy"])]
        for pattern, _, _ in findings.mistakes() if self.library.name == "check" else []:
            tests += ["-x", pattern.removeprefix("mpi4py/")] * pattern.startswith("mpi4py/")
        futures = [str(self.source / "demo/futures/test_futures.py"), "-v"]
        both = {"futures-spawned": futures, "futures-pooled": ["-m", "mpi4py.futures", *futures]}
        if part in ("", "futures"):
            return both if part else {"tests": tests} | both
        modules = sorted(path.stem for name in part.split(",") for path in self.source.glob(f"test/test_{name}.py"))
        return {"tests": tests + modules} if modules else sys.exit(f"mpi4py has no test module {part}")

    def run(self, job: str, arguments: list[str], ranks: int) -> list[Result]:
        suite = "mpi4py.futures" if job != "tests" else "mpi4py" if self.numpy else "mpi4py without NumPy"
        log = self.library.logs / f"{suite.replace(' ', '-')}-{job}-{ranks}.log"
        for stale in log.parent.glob(f"{log.name}.*"):
            stale.unlink()
        command = ["-n", str(ranks), "sh", "-c", REDIRECT, str(log), self.python, *arguments]
        with tempfile.TemporaryDirectory() as folder:
            status = self.library.launch(command, self.seconds, folder, log, {})
        logs = [path.read_text(errors="replace") for path in sorted(log.parent.glob(f"{log.name}.*"))]
        found = verdicts([text for text in logs if text])
        found["the job's end"] = ("failed", f"status {status}") if status or not found else ("passed", "")
        if self.library.name == "check":
            kinds = findings.kinds_found(log.read_text(errors="replace"))
            found["the job's findings"] = findings.verdict(job, kinds) if kinds else ("passed", "")
        area = f"{suite}, {ranks} rank{'s' if ranks > 1 else ''}"
        return [Result(area, f"{job} {test}", *verdict) for test, verdict in found.items()]
