"""One application on one MPI library, with a check of which library its ranks loaded."""

import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

# The loader names each library as it starts it. MPICH's C++ library is meant to stay.
MPI_LIBRARY = re.compile(r"calling init: (\S*/libmpi(?:ch)?(?:fort|_\w+)?\.so\S*)")

Command = list[str | Path]


class Failure(Exception):
    pass


@dataclass
class Run:
    """All of the library's files lie in `tree`."""

    mpiexec: Command
    tree: Path
    variables: dict[str, str]
    ranks: int
    folder: Path
    timeout: int
    seconds: float = 0
    output: str = ""
    loaded: set[Path] = field(default_factory=set)

    def serial(self, command: Command, text: str = "", **variables: str) -> str:
        """Gives both of the command's outputs. `text` is its input."""
        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} | self.variables | variables
        limited: Command = ["timeout", str(self.timeout), *command]
        done = subprocess.run(
            limited, cwd=self.folder, env=environment, capture_output=True, text=True, input=text, check=False
        )
        if done.returncode:
            raise Failure(f"{' '.join(map(str, limited))} gave status {done.returncode}\n{done.stdout}{done.stderr}")
        return done.stdout + done.stderr

    def parallel(self, command: Command, text: str = "", **variables: str) -> str:
        logs = Path(tempfile.mkdtemp(dir=self.folder))
        logged: Command = ["env", "LD_DEBUG=libs", f"LD_DEBUG_OUTPUT={logs}/process", *command]
        start = time.monotonic()
        output = self.serial([*self.mpiexec, "-n", str(self.ranks), *logged], text, **variables)
        self.seconds += time.monotonic() - start
        self.output += output
        self.check_libraries(logs)
        return output

    def check_libraries(self, logs: Path) -> None:
        processes = [found for log in logs.iterdir() if (found := MPI_LIBRARY.findall(log.read_text()))]
        self.loaded |= {Path(library).resolve() for found in processes for library in found}
        if len(processes) < self.ranks or not all(path.is_relative_to(self.tree) for path in self.loaded):
            raise Failure(f"{len(processes)} processes loaded {self.loaded}; all ranks should, from {self.tree} alone")


def lines(pattern: str, output: str) -> list[str]:
    if found := re.findall(pattern, output, re.MULTILINE):
        return found
    raise Failure(f"no line matches {pattern} in:\n{output}")
