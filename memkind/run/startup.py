"""Runs in each process before the program. It must not import memkind yet, since that imports NumPy, and a
program may first set variables that NumPy reads, such as OMP_NUM_THREADS.
"""

import atexit
import contextlib
import importlib
import importlib.util
import mmap
import os
import runpy
import sys
from types import ModuleType

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
# The first process, its descriptor of the count's file, and that file's inode.
_COUNT = os.environ.get("MEMKIND_RUN_COUNT", "").split(":")
_imports = runpy.run_path(os.path.join(_PACKAGE, "_imports.py"))


def _open_count() -> mmap.mmap | None:
    """None if there is none, or if the first process has since given its descriptor to another file."""
    with contextlib.suppress(OSError, ValueError):
        process, descriptor, inode = _COUNT
        with open(f"/proc/{process}/fd/{descriptor}", "r+b") as file:
            if os.fstat(file.fileno()).st_ino == int(inode):
                return mmap.mmap(file.fileno(), 0)
    return None


def _on_import(module: ModuleType) -> None:
    if module.__name__ == "memkind":
        if count := _open_count():
            importlib.import_module("memkind._core.api").count_in(count)
        return
    if importlib.util.find_spec("memkind") is None:  # as after `python -m memkind` in its source folder
        sys.path.append(os.path.dirname(_PACKAGE))
    patches = importlib.import_module("memkind.compat._patch")
    if module.__name__ in _imports["RUNTIME_BINDINGS"]:
        patches.patch_binding(module.__name__)
    if module.__name__ in _imports["ARRAY_LIBRARIES"]:
        patches.patch_transfers(module)


def _report() -> None:
    if _COUNT[0] == str(os.getpid()) and (count := _open_count()):
        with contextlib.suppress(OSError, ValueError, AttributeError):  # the program may have closed it
            sys.stdout.flush()
        with contextlib.suppress(OSError):
            nbytes = int.from_bytes(count, sys.byteorder)
            os.write(2, f"memkind run: {nbytes:,} bytes went through memkind\n".encode())


_imports["ImportWatcher"](
    ["memkind", *_imports["RUNTIME_BINDINGS"], *_imports["ARRAY_LIBRARIES"]], _on_import
)
atexit.register(_report)
