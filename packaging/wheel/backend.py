"""Builds a wheel that puts Campion's commands, headers and libraries into a Python environment."""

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
    }
    layout = {"Wheel-Version": "1.0", "Generator": "campion", "Root-Is-Purelib": "false", "Tag": tag}
    name = f"{stem}-{tag}.whl"
    with tempfile.TemporaryDirectory() as tree, WheelFile(Path(wheel_directory, name), "w") as wheel:
        subprocess.run(["make", "install", f"PREFIX={tree}"], cwd=ROOT, check=True)
        replace_links(Path(tree))
        for path in sorted(path for path in Path(tree).rglob("*") if path.is_file()):
            wheel.write(str(path), f"{stem}.data/data/{path.relative_to(tree)}")
        for licence in sorted(ROOT.glob("LICENSE-*")):
            wheel.write(str(licence), f"{stem}.dist-info/licenses/{licence.name}")
        for file, fields in (("METADATA", metadata), ("WHEEL", layout)):
            wheel.writestr(f"{stem}.dist-info/{file}", "".join(f"{key}: {value}\n" for key, value in fields.items()))
    return name
