"""MPICH's own test suite. Each test is compiled when it is first needed, and kept for every library."""

import fcntl
import fnmatch
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import findings
from library import ROOT, TIMED_OUT, Library, environment_of, fetch
from results import Result

SOURCES = (".c", ".f", ".f90")
SAME_SETTINGS = {"MPIR_CVAR_CH4_COMM_CONNECT_TIMEOUT": "CAMPION_ACCEPT_TIMEOUT"}
COMPILERS = ["CC=mpicc", "FC=mpifort", "F77=mpifort"]
# The suite's configure leaves this helper empty unless it runs inside MPICH's own build.
F08_HELPER = "libmtest_f08_la_OBJECTS=mtest_f08.lo"
CONFIGURE = [
    "./configure",
    *COMPILERS,
    *("CFLAGS=-O1", "FCFLAGS=-O0", "FFLAGS=-O0"),
    *("--disable-cxx", "--disable-shared", "--disable-dependency-tracking", "--disable-maintainer-mode"),
    *("--disable-perftest", "--enable-ft-tests", "--enable-fortran=all"),
]


@dataclass
class Test:
    """One line of a test list."""

    name: str
    ranks: str
    options: list[tuple[str, str]]

    def values(self, key: str) -> list[str]:
        return [value for name, value in self.options if name == key]

    def __str__(self) -> str:
        return " ".join([self.name, "-n", self.ranks, *self.values("arg"), *self.values("env")])


def listed(suite: Path, folder: Path, lists: list[str]) -> Iterator[Test]:
    for path in (suite / folder / name for name in lists):
        for line in path.read_text().splitlines() if path.exists() else []:
            name, *words = shlex.split(line, comments=True) or [""]
            if name and (suite / folder / name).is_dir():
                yield from listed(suite, folder / name, lists)
            elif words:
                options = [(key, value) for key, _, value in (word.partition("=") for word in words[1:])]
                yield Test(str(folder / name), words[0], options)


def exceptions() -> dict[str, str]:
    """Patterns of tests that are left out, each with its reason."""
    lines = (ROOT / "tests/mpich-suite-exceptions.txt").read_text().splitlines()
    return dict(line.split(maxsplit=1) for line in lines if line and not line.startswith("#"))


class MpichSuite:
    def __init__(self, campion: Path, seconds: int | None) -> None:
        self.folder, self.seconds = fetch("mpich-suite"), seconds
        self.compilers, self.left_out = environment_of(campion), exceptions()
        if not (self.folder / "configured").exists():
            if not self.build(CONFIGURE, self.folder, self.folder / "configure.log"):
                sys.exit(f"the suite's configure failed; see {self.folder}/configure.log")
            (self.folder / "configured").touch()

    def tests(self, part: str, lists: list[str]) -> list[Test]:
        """Those of a folder, or those that match a pattern such as `pt2pt/bsend*`."""
        is_folder = (self.folder / part).is_dir()
        tests = listed(self.folder, Path(part) if is_folder else Path(part).parent, lists)
        chosen = [test for test in tests if is_folder or fnmatch.fnmatch(test.name, part)]
        return chosen or sys.exit(f"MPICH's suite has no test in {part}")

    def build(self, command: list[str], folder: Path, log: Path) -> bool:
        with open(self.folder / "lock", "w") as lock, open(log, "w") as output:
            fcntl.flock(lock, fcntl.LOCK_EX)
            run = subprocess.run(command, cwd=folder, env=self.compilers, stdout=output, stderr=output, check=False)
            return run.returncode == 0

    def compile(self, program: Path, log: Path) -> bool:
        # The programs that a test spawns are in no list.
        sources = [path for path in program.parent.glob(f"{program.name}.*") if path.suffix in SOURCES]
        named = re.findall(r"\./(\w+)", "".join(path.read_text(errors="replace") for path in sources))
        helpers = [name for name in named if any((program.parent / f"{name}{end}").exists() for end in SOURCES)]
        missing = [name for name in {program.name, *helpers} if not (program.parent / name).exists()]
        return not missing or self.build(["make", *COMPILERS, F08_HELPER, *missing], program.parent, log)

    def run(self, test: Test, library: Library) -> Result:
        return Result(test.name.split("/")[0], str(test), *self.judge(test, library))

    def judge(self, test: Test, library: Library) -> tuple[str, str]:
        if test.values("xfail"):
            return "skipped", "the suite expects it to fail"
        for pattern, reason in self.left_out.items():
            if fnmatch.fnmatch(test.name, pattern) and library.name != "mpich":
                return "skipped", f"{pattern}: {reason}"
        program, log = self.folder / test.name, library.logs / (re.sub(r"[^\w=.-]+", "-", str(test))[:200] + ".log")
        if not self.compile(program, log):
            return "failed", "does not compile"
        seconds = self.seconds or int((test.values("timeLimit") or ["180"])[0])
        command = [*test.values("mpiexecarg"), "-n", test.ranks, f"./{program.name}", *test.values("arg")]
        settings = dict(pair.split("=", 1) for pair in test.values("env"))
        settings |= {ours: settings[theirs] for theirs, ours in SAME_SETTINGS.items() if theirs in settings}
        # Tests write files and spawn their neighbours by relative paths, so each gets a folder of links.
        with tempfile.TemporaryDirectory() as folder:
            for neighbour in program.parent.iterdir():
                if os.access(neighbour, os.X_OK):
                    (Path(folder) / neighbour.name).symlink_to(neighbour)
            status = library.launch(command, seconds, folder, log, settings)
        output = findings.without_remarks(log.read_text(errors="replace"))
        if library.name == "check" and (kinds := findings.kinds_found(output)):
            return findings.verdict(test.name, kinds)
        lines = [line.strip().lower() for line in output.splitlines() if line.strip()]
        # The same rules as the suite's own driver.
        passed = {
            "": status == 0 and lines == ["no errors"],
            "TestStatus": status != 0,
            "TestErrFatal": status != 0,
            "TestStatusNoErrors": "no errors" in lines,
        }[(test.values("resultTest") or [""])[0]]
        if status == TIMED_OUT:
            return "failed", "timed out"
        return ("passed", "") if passed else ("failed", f"status {status}")
