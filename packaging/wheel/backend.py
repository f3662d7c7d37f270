"""Builds a wheel that puts Campion's commands, headers, libraries and package into a Python environment."""

import re
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from links import replace_links
from wheel.wheelfile import WheelFile

ROOT = Path(__file__).resolve().parents[2]


def workspace_field(name: str) -> str:
    (value,) = re.findall(rf'^{name} = "(.*)"$', (ROOT / "Cargo.toml").read_text(), re.MULTILINE)
    return str(value)


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    version, tag = workspace_field("version"), "py3-none-" + sysconfig.get_platform().replace("-", "_")
    stem = f"campion_mpi-{version}"
    metadata = {
        "Metadata-Version": "2.4",
        "Name": "campion-mpi",
        "Version": version,
        "Summary": "An implementation of MPI 5.0 that also runs programs built for MPICH or Open MPI",
        "License-Expression": workspace_field("license"),
        "Requires-Dist": "cloudpickle>=2.2",
    }
    layout = {"Wheel-Version": "1.0", "Generator": "campion", "Root-Is-Purelib": "false", "Tag": tag}
    name = f"{stem}-{tag}.whl"
    with tempfile.TemporaryDirectory() as tree, WheelFile(Path(wheel_directory, name), "w") as wheel:
        subprocess.run(["make", "install", f"PREFIX={tree}"], cwd=ROOT, check=True)
        replace_links(Path(tree))
        packages = Path(tree, "lib/python")
        for path in sorted(path for path in Path(tree).rglob("*") if path.is_file()):
            is_python = path.is_relative_to(packages)
            place = path.relative_to(packages) if is_python else f"{stem}.data/data/{path.relative_to(tree)}"
            wheel.write(str(path), str(place))
        # So that mpi4py's Shrink works in a program that never imports the package.
        wheel.writestr("campion.pth", "import sys; sys.version_info < (3, 10) or __import__('campion')\n")
        for licence in sorted(ROOT.glob("LICENSE-*")):
            wheel.write(str(licence), f"{stem}.dist-info/licenses/{licence.name}")
        for file, fields in (("METADATA", metadata), ("WHEEL", layout)):
            wheel.writestr(f"{stem}.dist-info/{file}", "".join(f"{key}: {value}\n" for key, value in fields.items()))
    return name
