"""Finds the symbols that packages take from Open MPI and that Campion lacks."""

import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

# Its libraries, components and commands.
OPEN_MPI_ITSELF = re.compile(r"/lib/openmpi/|/openmpi/lib/|/lib(mpi[._]|mca_|open-|oshmem|ompi)[^/]*$|/(ompi|orte|opal|osh)[^/]*$")


def symbols(files: Iterable[Path], *options: str) -> set[str]:
    """All but the weak C++ ones, which each file that uses them defines."""
    listed = subprocess.run(["nm", "-D", *options, *files], capture_output=True, text=True, check=False).stdout
    rows = [row[-2:] for row in map(str.split, listed.splitlines()) if len(row) > 1]
    return {name for kind, name in rows if kind not in "WVw" or not name.startswith("_Z") and kind != "w"}


def compare(home: Path, campion: Path) -> tuple[int, set[str], set[str]]:
    """Gives how many files under `home` use Open MPI, what they take from it, and what of that is missing."""
    search = ["grep", "-rlE", r"libmpi[a-z0-9_]*\.so\.40", str(home)]
    found = [Path(name) for name in subprocess.check_output(search, text=True).splitlines()]
    binaries = [path for path in found if path.open("rb").read(4) == b"\x7fELF"]
    users = [path for path in binaries if not OPEN_MPI_ITSELF.search(str(path))]
    libraries = [path for name in ("libmpi*.so.40", "libopen-*.so.?0") for path in home.rglob(name)]
    # A program's copy of an object is defined in the program.
    taken = symbols(users) & symbols(libraries, "--defined-only") - {"_end", "_edata", "__bss_start", "_init", "_fini"}
    return len(users), taken, taken - symbols((campion / "lib").glob("libmpi*.so.40"), "--defined-only")
