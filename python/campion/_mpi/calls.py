"""Calls Campion's C functions on mpi4py's objects."""

from collections.abc import Callable
from ctypes import c_void_p
from typing import Any

from mpi4py import MPI

from .._library import library

functions = library().functions


class Holding(MPI.Request):
    """A request that keeps what its operation reads or writes."""

    held: object


def call(name: str, *arguments: object) -> None:
    function: Callable[..., int] = getattr(functions, name)
    if code := function(*arguments):
        raise MPI.Exception(code)


def handle(of: Any) -> c_void_p:
    return c_void_p(of.handle)


def address(of: Any) -> c_void_p:
    """Where the object keeps its handle or status, for a function that sets it."""
    return c_void_p(MPI._addressof(of))
