"""Completes mpi4py's module once that is loaded on Campion, whichever of the two is imported first."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

MODULE = "mpi4py.MPI"


def _complete(module: "ModuleType") -> None:
    # The import system binds this only later, and `from mpi4py import MPI` is about to need it.
    vars(sys.modules["mpi4py"])["MPI"] = module
    # Before its release 4 it has no calls for recovery.
    if hasattr(module.Comm, "Shrink") and module.Get_library_version().startswith("Campion"):
        __import__(f"{__package__}._mpi.recovery")


class _Finder:
    def find_spec(self, name: str, path: "Sequence[str] | None", target: object = None) -> "ModuleSpec | None":
        if name != MODULE:
            return None
        specs = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_complete(module: "ModuleType") -> None:
                execute(module)
                _complete(module)

            vars(spec.loader)["exec_module"] = execute_and_complete
        return spec


def install() -> None:
    if MODULE in sys.modules:
        _complete(sys.modules[MODULE])
    else:
        sys.meta_path.insert(0, _Finder())
