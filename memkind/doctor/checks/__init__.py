"""One check a module. Each has a `check` function that returns its section of the report."""

from . import binaries, bindings, copying, driver, gpus, imports, quirks, runtimes, visibility, xnack

__all__ = [
    "binaries",
    "bindings",
    "copying",
    "driver",
    "gpus",
    "imports",
    "quirks",
    "runtimes",
    "visibility",
    "xnack",
]
