"""Keeps the pickles of functions that go by value, which take far longer to make than a short task to run.

A pickle holds the globals and closure that its function uses. So it is kept only if none of those can change in
place, and used only while each name still means the same object.
"""

import dis
import functools
import io
import marshal
import pickle
from collections.abc import Callable
from operator import is_
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

_LIMIT = 256
_CONSTANTS = (type(None), bool, int, float, complex, str, bytes, range, CodeType, ModuleType)

# A function, the globals that it names, and all that it had captured.
_Reading = tuple[FunctionType, list[str], list[object]]
# By the id of the code, which the first reading keeps alive.
_kept: dict[int, tuple[bytes, list[_Reading]]] = {}


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> object:
        # cloudpickle would drop the file's name, without which a traceback shows no source.
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def _goes_by_value(function: FunctionType) -> bool:
    return function.__module__ == "__main__" or "<" in function.__qualname__


@functools.lru_cache(_LIMIT)
def _globals_of(code: CodeType) -> list[str]:
    names = [step.argval for step in dis.get_instructions(code) if step.opname.endswith(("_GLOBAL", "_NAME"))]
    return names + [name for inner in code.co_consts if isinstance(inner, CodeType) for name in _globals_of(inner)]


def _captures(function: FunctionType, names: list[str]) -> list[object]:
    captured = [function.__code__, *map(function.__globals__.get, names), *vars(function).values()]
    captured += function.__defaults__ or ()
    if function.__closure__:
        captured += [cell.cell_contents for cell in function.__closure__]
    if function.__kwdefaults__:
        captured += function.__kwdefaults__.values()
    return captured


def _is_unchanged(function: FunctionType, names: list[str], before: list[object]) -> bool:
    now = _captures(function, names)
    return len(now) == len(before) and all(map(is_, now, before))


def _is_fixed(value: Any, readings: list[_Reading]) -> bool:
    if type(value) in _CONSTANTS or any(value is seen for seen, _, _ in readings):
        return True
    if type(value) in (tuple, frozenset):
        return all(_is_fixed(item, readings) for item in value)
    if type(value) is FunctionType and _goes_by_value(value):
        captured = _captures(value, names := _globals_of(value.__code__))
        readings.append((value, names, captured))
        return all(_is_fixed(item, readings) for item in captured)
    # What a module defines goes by its name.
    has_name = callable(value) and hasattr(value, "__name__")
    return has_name and b"__main__" not in (data := pickle.dumps(value)) and pickle.loads(data) is value


def kept_pickle(function: object) -> bytes | None:
    """None for a callable that is to be pickled with its arguments."""
    if type(function) is not FunctionType or not _goes_by_value(function):
        return None
    try:
        if kept := _kept.get(id(function.__code__)):
            data, ((_, names, before), *others) = kept
            if _is_unchanged(function, names, before) and all(_is_unchanged(*other) for other in others):
                return data
        if not _is_fixed(function, readings := list[_Reading]()):
            return None
    except (ValueError, TypeError, AttributeError, pickle.PickleError):
        # A cell is empty, or only cloudpickle can take something that is captured.
        return None
    if len(_kept) >= _LIMIT:
        _kept.clear()
    Pickler(file := io.BytesIO()).dump(function)
    _kept[id(function.__code__)] = file.getvalue(), readings
    return file.getvalue()


load: Callable[[bytes], Any] = functools.lru_cache(_LIMIT)(pickle.loads)
