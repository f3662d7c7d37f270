"""Each application's problem. A case is given the folder that is the package's `/usr` or conda prefix, and
returns what must be the same on both libraries."""

import math
import os
import re
import shutil
import sysconfig
from pathlib import Path

from conformance.library import ROOT, fetch

from .run import Command, Failure, Run, lines

INPUTS = ROOT / "tests/applications"
LIBRARIES = f"lib/{sysconfig.get_config_var('MULTIARCH')}"
SCALAPACK_INPUTS = {"xdlu": "LU.dat", "xdllt": "LLT.dat", "xdqr": "QR.dat", "xzinv": "INV.dat"}


def python(home: Path) -> Path:
    return home / "bin/python" if (home / "conda-meta").exists() else Path("/usr/bin/python3")


def rounded(numbers: list[str], digits: int) -> list[str]:
    """For results whose last digits depend on the order in which a library adds."""
    return [f"{float(number):.{digits}g}" for number in numbers]


def grid(ranks: int) -> tuple[int, int]:
    rows = max(rows for rows in range(1, math.isqrt(ranks) + 1) if ranks % rows == 0)
    return rows, ranks // rows


def with_values(text: str, values: dict[str, int]) -> str:
    """Changes an input whose lines are numbers and then their meaning."""
    for meaning, value in values.items():
        text = re.sub(rf"^[\d \t]+(?={meaning})", f"{value}\t", text, flags=re.MULTILINE | re.IGNORECASE)
    return text


def lammps(run: Run, home: Path) -> list[str]:
    return lines(r"^ +\d+(?: +-?[\d.]+){4} *$", run.parallel([home / "bin/lmp", "-in", INPUTS / "melt.lmp"]))


def petsc(run: Run, home: Path) -> list[str]:
    return lines("^result: .*", run.parallel([python(home), INPUTS / "poisson.py"]))


def fenicsx(run: Run, home: Path) -> list[str]:
    """It compiles its forms with the package's own compiler, and keeps them."""
    command: Command = [python(home), INPUTS / "fenicsx_poisson.py", "96"]
    return lines("^result: .*", run.parallel(command, PATH=f"{home}/bin:{os.environ['PATH']}"))


def hdf5(run: Run, home: Path) -> list[str]:
    run.parallel([python(home), INPUTS / "hdf5_table.py", "write"])
    reader: Command = [python(fetch("h5py-serial")), INPUTS / "hdf5_table.py", "read"]
    return lines("^result: .*", run.serial(reader, PYTHONPATH="", LD_LIBRARY_PATH=""))


def scalapack(run: Run, home: Path) -> list[str]:
    """Debian's inputs, cut to one problem on one grid of all ranks."""
    family = "openmpi" if (home / "bin/mpiexec.openmpi").exists() else "mpich"
    programs, results = home / LIBRARIES / f"scalapack/{family}-tests", []
    values = {"number of (proc|problem|block|N|matrix sizes)": 1, "values of [MN]$": 48, "values of [MN]B$": 16}
    values |= dict(zip(["values of P", "values of Q"], grid(run.ranks), strict=True))
    for program, name in SCALAPACK_INPUTS.items():
        text = with_values((programs / name).read_text(), values)
        # The condition estimator, PDLACON, branches on uninitialised memory, and its ranks then part ways.
        (run.folder / name).write_text(re.sub(r"^T(?=.*Test Cond)", "F", text, flags=re.MULTILINE))
        output = run.parallel([programs / program])
        verdicts = [r"[1-9]\d* tests completed and passed", " 0 tests completed and failed", " 0 tests skipped"]
        results += [line for verdict in verdicts for line in lines(verdict, output)]
    return results


def mumps(run: Run, home: Path) -> list[str]:
    output = run.parallel([home / "lib/mumps/dsimpletest"], (home / "lib/mumps/input_simpletest_real").read_text())
    return rounded(lines(r"Solution is((?:\s+[\d.]+){5})", output)[0].split(), 12)


def hpcc(run: Run, home: Path) -> list[str]:
    values = {"Ns": 256, "NBs": 32} | dict(zip(["Ps", "Qs"], grid(run.ranks), strict=True))
    text = (home / "share/doc/hpcc/examples/_hpccinf.txt").read_text()
    (run.folder / "hpccinf.txt").write_text(with_values(text, values))
    run.parallel([home / "bin/hpcc"])
    output = (run.folder / "hpccoutf.txt").read_text()
    figures = lines(r"^(?:HPL_[AXB]norm[1I]|PTRANS_residual|MPIFFT_maxErr|MPIRandomAccess\w*_Errors)=.*", output)
    return lines("^Success=1$", output) + figures


def gromacs(run: Run, home: Path) -> list[str]:
    gmx, data = home / "bin/gmx_d", str(home / "share/gromacs/top")
    shutil.copy(INPUTS / "water.top", run.folder)
    # Four of the equilibrated boxes, which fit together with no bad contact.
    run.serial([gmx, "solvate", "-cs", "-box", "3.72412", "3.72412", "1.86206", "-p", "water.top"], GMXLIB=data)
    run.serial([gmx, "grompp", "-f", INPUTS / "water.mdp", "-c", "out.gro", "-p", "water.top"], GMXLIB=data)
    run.parallel([home / "bin/gmx_mpi_d", "mdrun", "-dlb", "no", "-notunepme", "-pin", "off"], GMXLIB=data)
    energies = lines(r"^(?: +-?\d\.\d{5}e[+-]\d\d)+$", (run.folder / "md.log").read_text())
    return energies + (run.folder / "confout.gro").read_text().splitlines()


def espresso(run: Run, home: Path) -> list[str]:
    run.parallel([home / "bin/ld1.x", "-in", INPUTS / "hydrogen.ld1"])
    output = run.parallel([home / "bin/pw.x", "-in", INPUTS / "hydrogen.pw"])
    return lines(r"^! +total energy.*", output) + lines("convergence has been achieved.*", output)


def openfoam(run: Run, home: Path) -> list[str]:
    cavity = home / "share/doc/openfoam-examples/examples/incompressible/icoFoam/cavity/cavity"
    shutil.copytree(cavity, run.folder, dirs_exist_ok=True)
    header = "FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }"
    parts = f"numberOfSubdomains {run.ranks}; method simple; coeffs {{ n ({run.ranks} 1 1); }}"
    (run.folder / "system/decomposeParDict").write_text(f"{header}\n{parts}\n")
    project = str(home / "share/openfoam")
    for tool in ("blockMesh", "decomposePar"):
        run.serial([home / "bin" / tool], WM_PROJECT_DIR=project)
    output = run.parallel([home / "bin/icoFoam", "-parallel"], WM_PROJECT_DIR=project)
    return lines("^Courant Number.*", output) + lines("^End$", output)


def boost(run: Run, home: Path) -> list[str]:
    headers = [f"-I{home / 'include'}", f"-I{home / LIBRARIES / 'openmpi/include'}"]
    libraries = [f"-L{home / LIBRARIES}", "-lboost_mpi", "-lboost_serialization", "-lmpi_cxx", "-l:libmpi.so.40"]
    # Built once, against Debian's Open MPI.
    program, source = home / "bin/boost-words", INPUTS / "words.cpp"
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        run.serial(["c++", "-w", source, *headers, *libraries, "-o", program])
    return lines("^result: .*", run.parallel([program]))


def mpi4py(run: Run, home: Path) -> list[str]:
    """The package's own tests, on plain arrays. All must pass on every rank. Open MPI skips more."""
    tests: Command = [python(home), home.parent / "test/runtests.py", "--no-builddir", "--no-numpy", "-q"]
    output = run.parallel([*tests, "--exclude", "spawn"])
    if len(lines(r"^OK\b", output)) != run.ranks:
        raise Failure(output)
    return lines(r"^Ran \d+ tests", output)


def cp2k(run: Run, home: Path) -> list[str]:
    """It uses mpi_f08, and needs a newer C library than some machines have."""
    system = home / "x86_64-conda-linux-gnu/sysroot/lib64"
    loader: Command = [system / "ld-linux-x86-64.so.2", "--library-path", system]
    command: Command = [*loader, home / "bin/cp2k.psmp", "-i", INPUTS / "water.cp2k"]
    output = run.parallel(command, CP2K_DATA_DIR=f"{home}/share/cp2k/data")
    return rounded(lines(r"ENERGY\| Total FORCE_EVAL.* (\S+)$", output), 11)
