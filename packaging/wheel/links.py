"""A wheel holds no links, so each link in an installed tree becomes a file that does the same."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path


def replace_links(tree: Path) -> None:
    for link in [path for path in tree.rglob("*") if path.is_symlink()]:
        original = link.resolve()
        link.unlink()
        if link.suffix == ".so":
            # Only the linker reads these names.
            link.write_text(f"INPUT({original.name})\n")
        elif ".so" in link.suffixes:
            write_forwarder(link, original)
        else:
            shutil.copy(original, link)


def write_forwarder(path: Path, library: Path) -> None:
    """An empty library that needs the real one. A copy would be a second MPI in a process that loads both."""
    compiler = shlex.split(os.environ.get("CC", "cc"))
    options = f"-Wl,-soname,{path.name},-rpath,$ORIGIN,--disable-new-dtags,--no-as-needed,-z,noexecstack"
    subprocess.run([*compiler, "-shared", "-nostdlib", options, str(library), "-o", str(path)], check=True)
