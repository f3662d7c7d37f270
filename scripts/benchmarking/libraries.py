"""The MPI libraries that are compared, and how each builds and starts a program."""

import os
import shlex
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from conformance.library import ROOT, TIMED_OUT

OURS = "campion"
CORES = len(os.sched_getaffinity(0))
Command = Sequence[str | Path]


@dataclass(frozen=True)
class Kind:
    """Every library runs with its defaults, but for what binds ranks that fit to cores, or picks the transport."""

    title: str
    # What scripts/fetch calls it.
    package: str = ""
    fitting: str = ""
    crowded: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)
    tcp: Mapping[str, str] = field(default_factory=dict)


def mca(**parameters: str) -> dict[str, str]:
    return {f"OMPI_MCA_{name}": value for name, value in parameters.items()}


OPEN_MPI = ("openmpi-peer", "--allow-run-as-root --bind-to core", "--allow-run-as-root --oversubscribe --bind-to none")
# Open MPI takes UCX only where it finds a fast adapter, unless it is told otherwise.
UCX = mca(pml="ucx", osc="ucx,sm", opal_common_ucx_tls="any", opal_common_ucx_devices="any")
OFI_TCP = {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
KINDS = {
    "mpich": Kind(
        "MPICH", "mpich-peer", "-bind-to core", tcp=OFI_TCP | {"MPIR_CVAR_NOLOCAL": "1", "MPIR_CVAR_CH4_NETMOD": "ofi"}
    ),
    "openmpi": Kind("Open MPI", *OPEN_MPI, tcp=mca(pml="ob1", btl="tcp,self", btl_tcp_if_include="lo")),
    "ucx": Kind("Open MPI with UCX", *OPEN_MPI, variables=UCX, tcp={"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"}),
    "intel": Kind("Intel MPI", "intel-peer", tcp=OFI_TCP | {"I_MPI_FABRICS": "ofi"}),
    OURS: Kind("Campion", tcp={"CAMPION_TRANSPORT": "tcp", "CAMPION_TCP_INTERFACES": "lo"}),
}


@dataclass
class Run:
    output: str
    status: int
    seconds: float

    @property
    def has_timed_out(self) -> bool:
        return self.status in (TIMED_OUT, -9, 137)


@dataclass
class Library:
    name: str
    prefix: Path
    # The user's own flags for mpiexec, which replace the kind's.
    flags: list[str]
    folder: Path

    @property
    def kind(self) -> Kind:
        return KINDS[self.name]

    @property
    def file(self) -> Path:
        return (self.prefix / "lib/libmpi.so").resolve()

    @property
    def abi(self) -> str:
        return "mpich" if (self.prefix / "lib/libmpi.so.12").exists() else "openmpi"

    @property
    def compiler_flags(self) -> list[str]:
        return [f"-I{self.prefix}/include", f"-L{self.prefix}/lib", f"-Wl,-rpath-link,{self.prefix}/lib", "-lmpi"]

    def stand_ins(self) -> Path:
        built, source = self.folder / "libgaps.so", ROOT / "benchmarks/programs/intel_gaps.c"
        if not built.exists():
            subprocess.run(["cc", "-shared", "-fPIC", source, "-o", built], check=True)
        return built

    def launch(self, ranks: int, command: Command, limit: float, tcp: bool = False, packaged: bool = False) -> Run:
        """Runs a program on this library, whichever one of the same ABI it was linked with.

        A `packaged` one brings its own MPI, with libraries for Fortran and C++.
        """
        flags = self.flags or shlex.split(self.kind.fitting if ranks <= CORES else self.kind.crowded)
        variables = {
            "PATH": f"{self.prefix}/bin:{os.environ['PATH']}",
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        variables |= {**self.kind.variables, **(self.kind.tcp if tcp else {})}
        # A program's own search path comes before LD_LIBRARY_PATH, but not before what is loaded already.
        others = [self.prefix / f"lib/libmpi{language}.so.12" for language in ("fort", "cxx") if packaged]
        others += [self.stand_ins()] if packaged and self.name == "intel" else []
        preloaded = ":".join(str(path) for path in [self.file, *others] if path.exists())
        # Campion's launcher sees to that by itself.
        if packaged and self.name == OURS:
            preloaded = ""
        loaded = ["env", f"LD_PRELOAD={preloaded}", f"MPI4PY_LIBMPI={self.file}"]
        launcher = [str(self.prefix / "bin/mpiexec"), *flags, "-n", str(ranks)]
        start = time.monotonic()
        done = subprocess.run(
            ["timeout", "-k", "2", str(limit), *launcher, *loaded, *map(str, command)],
            cwd=self.folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
        return Run(done.stdout, done.returncode, time.monotonic() - start)
