"""The MPI libraries, and ways of running them, that the suites compare."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TIMED_OUT = 124
SETTINGS: dict[str, dict[str, str]] = {
    "campion": {},
    "standard": {},
    "check": {"CAMPION_CHECK": "1"},
    # The wheel has a module for each family, and picks by the library's symbols.
    "openmpi": {"MPI4PY_LIBMPI": "libmpi.so.40"},
    "tcp": {"CAMPION_TRANSPORT": "tcp", "CAMPION_TCP_INTERFACES": "lo"},
    # Unless told otherwise, ofi_rxm fills 64 MiB of receive buffers in each rank as it starts.
    "ofi": {"CAMPION_TRANSPORT": "ofi", "CAMPION_TCP_INTERFACES": "lo", "FI_OFI_RXM_MSG_RX_SIZE": "32"},
    # For scripts/guest.
    "verbs": {"CAMPION_TRANSPORT": "ofi", "CAMPION_OFI_PROVIDER": "verbs;ofi_rxm"},
    # Without these MPICH spins, and with more ranks than cores runs out of time.
    "mpich": {"MPIR_CVAR_CH4_PROGRESS_THROTTLE": "1", "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT": "200"},
}
# Its default network module cannot open ports.
SETTINGS["mpich"] |= {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp"}
SETTINGS["strict"] = SETTINGS["ofi"] | {"CAMPION_OFI_STRICT": "1"}


def environment_of(prefix: Path) -> dict[str, str]:
    return {**os.environ, "PATH": f"{prefix}/bin:{os.environ['PATH']}", "LD_LIBRARY_PATH": f"{prefix}/lib"}


def fetch(name: str, environment: Mapping[str, str] = os.environ) -> Path:
    return Path(subprocess.check_output([ROOT / "scripts/fetch", name], text=True, env=environment).strip())


@dataclass
class Library:
    """One column of the table."""

    name: str
    environment: dict[str, str]
    logs: Path

    @classmethod
    def named(cls, name: str, campion: Path, folder: Path) -> "Library":
        prefix = fetch("mpich-peer") if name == "mpich" else campion
        (folder / name).mkdir(parents=True, exist_ok=True)
        return cls(name, environment_of(prefix) | SETTINGS[name], folder / name)

    def launch(self, arguments: list[str], seconds: int, folder: str, log: Path, extra: Mapping[str, str]) -> int:
        """Runs mpiexec and gives its status."""
        with open(log, "w") as output:
            return subprocess.run(
                ["timeout", "-k", "5", str(seconds), "mpiexec", *arguments],
                cwd=folder,
                env={**self.environment, **extra},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                check=False,
            ).returncode
