"""What is timed: application steps, whole programs, and Intel's benchmarks."""

import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

from conformance.library import ROOT, fetch

from benchmarking.libraries import CORES, OURS, Command, Library, Run
from benchmarking.race import Figures, Job

PROGRAMS = ROOT / "benchmarks/programs"
# The label of each launch, its ranks and its cases. Threads get one of their own, so that the others take no locks.
STEPS = {
    "2 ranks": (
        2,
        """task-8 task-1k task-20k task-200k task-1m task-8m halo-1k halo-16k halo-512k face-18k objects-400 objects-40k
        persistent-128 idle-probe-8 stream-8 stream-2k allreduce-8 allreduce-8k allreduce-2m reduce-64 broadcast-100k
        alltoallv-4k puts-fence-32 puts-pscw-256 puts-lock-32 gets-lock-32 sums-lock-8 checkpoint-64 checkpoint-2k
        checkpoint-alone-512""",
    ),
    "2 ranks, threads": (2, "threads-64"),
    "8 ranks": (8, "halo-16k server-64 allreduce-8 alltoallv-4k"),
    "2 ranks, TCP": (2, "task-1k task-1m halo-16k objects-400 stream-8"),
}
IMB_CASES = "PingPong Sendrecv Exchange Bcast Reduce Allreduce Allgather Reduce_scatter Alltoall"
IMB_SIZES = [8, 64, 512, 4 << 10, 32 << 10, 256 << 10, 1 << 20]

installed = cache(fetch)


def steps() -> Iterator[Job]:
    def start(ranks: int, label: str, library: Library, cases: list[str], limit: float) -> tuple[Run, Figures]:
        program = library.folder / "steps"
        if not program.exists():
            sources = sorted((ROOT / "benchmarks/steps").glob("*.c"))
            build: Command = ["cc", "-O3", "-fno-strict-aliasing", "-w", "-pthread", *sources, *library.compiler_flags]
            subprocess.run([*build, "-o", program], check=True)
        run = library.launch(ranks, [program, *cases], limit, tcp="TCP" in label)
        found = re.findall(r"^(\S+) ([\d.e+-]+)$", run.output, re.MULTILINE)
        return run, {case: {("Step, µs", f"{case}, {label}"): float(time)} for case, time in found if case in cases}

    return (Job(label, ranks, cases.split(), partial(start, ranks, label)) for label, (ranks, cases) in STEPS.items())


def built(source: Path, home: Path, library: Library, make: Callable[[Path], Path]) -> Path:
    """Builds a program in a copy of its source, once for each ABI, and keeps it in `home`."""
    program = home / f"built-for-{library.abi}"
    if not program.exists():
        with tempfile.TemporaryDirectory(dir=home.parent) as folder:
            make(Path(shutil.copytree(source, Path(folder, "source"), symlinks=True))).rename(program)
    return program


def make(folder: Path, *arguments: str) -> None:
    done = subprocess.run(["make", "-C", folder, *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{done.stdout[-2000:]}{done.stderr[-2000:]}\nthe build of {folder} failed")


def hpcc(library: Library, ranks: int) -> Command:
    home = installed("hpcc")

    def build(source: Path) -> Path:
        blas = f"{home}/blas/lib/libopenblas.so.0 -Wl,-rpath,{home}/blas/lib"
        settings = {
            "ARCH": "mpi", "TOPdir": "../../..", "INCdir": "$(TOPdir)/include", "LIBdir": "$(TOPdir)/lib/$(ARCH)",
            "HPLlib": "$(LIBdir)/libhpl.a", "HPL_LIBS": f"$(HPLlib) {blas} {shlex.join(library.compiler_flags)} -lm",
            # Open MPI no longer has the calls with which HPL makes its datatypes.
            "HPL_DEFS": f"-DHPL_CALL_CBLAS -DHPL_NO_MPI_DATATYPE -I$(INCdir) -I{library.prefix}/include",
            "CC": "cc", "CCFLAGS": "$(HPL_DEFS) -std=gnu99 -O2 -w", "CCNOOPT": "$(HPL_DEFS) -std=gnu99 -w", "LINKER": "cc",
            "ARCHIVER": "ar", "ARFLAGS": "r", "RANLIB": "ranlib", "CD": "cd", "MKDIR": "mkdir",
        }  # fmt: skip
        (source / "hpl/Make.mpi").write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))
        make(source, "arch=mpi", f"-j{CORES}")
        return source / "hpcc"

    # The sample's sixth line is the matrix's order, and its eleventh and twelfth are the grid's sides.
    lines, rows = (home / "source/_hpccinf.txt").read_text().splitlines(), 2 if ranks % 4 == 0 else 1
    lines[5], lines[10], lines[11] = "600", str(rows), str(ranks // rows)
    (library.folder / "hpccinf.txt").write_text("\n".join(lines) + "\n")
    (library.folder / "hpccoutf.txt").write_text("")
    return [built(home / "source", home, library, build)]


def lammps(_library: Library, _ranks: int) -> Command:
    return [installed("lammps") / "bin/lmp", "-log", "none", "-in", PROGRAMS / "liquid.lmp"]


def debian_lammps(_library: Library, _ranks: int) -> Command:
    home = installed("openmpi-applications") / "usr"
    libraries = ":".join(map(str, [home / "lib", *home.glob("lib/*-linux-gnu")]))
    return ["env", f"LD_LIBRARY_PATH={libraries}", home / "bin/lmp", "-log", "none", "-in", PROGRAMS / "liquid.lmp"]


def petsc(package: str, _library: Library, _ranks: int) -> Command:
    return [installed(package) / "bin/python", PROGRAMS / "solve.py"]


def mpi4py(_library: Library, _ranks: int) -> Command:
    return [installed("mpi4py") / "bin/python", PROGRAMS / "exchange.py"]


# Each program's command, and what its output has if all went well on RANKS ranks. A group is its own time.
OWN_TIME = r"^([\d.]+) seconds on RANKS ranks"
LOOP_TIME = r"^Loop time of ([\d.]+) on RANKS procs for 5000 steps with 500 atoms"
WHOLE: dict[str, tuple[Callable[[Library, int], Command], str]] = {
    "hpcc": (hpcc, r"^Success=1$.*^CommWorldProcs=RANKS$"),
    "LAMMPS for MPICH": (lammps, LOOP_TIME),
    "LAMMPS for Open MPI": (debian_lammps, LOOP_TIME),
    "PETSc for MPICH": (partial(petsc, "petsc-hdf5"), OWN_TIME),
    "PETSc for Open MPI": (partial(petsc, "petsc-openmpi"), OWN_TIME),
    "mpi4py": (mpi4py, OWN_TIME),
}
# These come built, and run on Campion and on the libraries of their own ABI.
PACKAGED = {name: "openmpi" if "Open MPI" in name else "mpich" for name in WHOLE if " for " in name}


def programs(counts: list[int]) -> Iterator[Job]:
    energies: dict[tuple[str, int], list[str]] = {}

    def start(name: str, ranks: int, library: Library, _: list[str], limit: float) -> tuple[Run, Figures] | None:
        prepare, success = WHOLE[name]
        if library.name != OURS and PACKAGED.get(name, library.abi) != library.abi:
            return None
        run = library.launch(ranks, prepare(library, ranks), limit, packaged=name in PACKAGED)
        output = (library.folder / "hpccoutf.txt").read_text() if name == "hpcc" else run.output
        found = re.search(success.replace("RANKS", str(ranks)), output, re.MULTILINE | re.DOTALL)
        if run.status or not found:
            return run, {}
        # LAMMPS does not check itself, so it must give the same energies on every library.
        energy = re.findall(r"^ +\d+ +500 +(\S+) *$", output, re.MULTILINE)
        if success == LOOP_TIME and (not energy or energies.setdefault((name, ranks), energy) != energy):
            return run, {}
        row = f"{name}, {ranks} ranks"
        own = {("Without start-up, s", row): float(found[1])} if found.groups() else {}
        return run, {name: {("Whole program, s", row): run.seconds} | own}

    for name in WHOLE:
        for ranks in counts:
            yield Job(f"{name}, {ranks} ranks", ranks, [name], partial(start, name, ranks), is_timed_whole=True)


def imb(counts: list[int], source: Path | None) -> Iterator[Job]:
    def build(library: Library, copy: Path) -> Path:
        flags = shlex.join(library.compiler_flags)
        make(copy, "TARGET=MPI1", "CC=cc", f"CFLAGS=-O2 -w {flags}", f"LDFLAGS=-Wl,--no-as-needed {flags} -lm")
        return copy / "IMB-MPI1"

    def start(ranks: int, library: Library, cases: list[str], limit: float) -> tuple[Run, Figures] | None:
        if source:
            program = built(source / "src_c", source, library, partial(build, library))
        elif library.abi == "mpich":
            program = installed("imb") / "IMB-MPI1"
        else:
            return None
        (library.folder / "sizes").write_text("".join(f"{size}\n" for size in IMB_SIZES))
        # At most so many repetitions, and MiB, for each size.
        options = ["-npmin", str(ranks), "-msglen", "sizes", "-iter", "1000,32" if ranks <= CORES else "200,4"]
        run = library.launch(ranks, [program, *options, *cases], limit)
        figures: Figures = {}
        for section in run.output.split("# Benchmarking ")[1:]:
            case, lines = section.split()[0], [line.split() for line in section.splitlines()]
            # The slowest rank's time.
            columns = [it.index(name) for it in lines for name in ("t_max[usec]", "t[usec]") if name in it]
            times = {int(it[0]): float(it[columns[0]]) for it in lines if len(it) > 3 and it[0].isdigit()}
            if case in cases and list(times) == IMB_SIZES:
                figures[case] = {
                    ("IMB, µs", f"{case}, {size:,} B, {ranks} ranks"): max(times[size], 0.01) for size in times
                }
        return run, figures

    for ranks in counts:
        cases = [case for case in IMB_CASES.split() if ranks == 2 or case != "PingPong"]
        yield Job(f"IMB, {ranks} ranks", ranks, cases, partial(start, ranks))
