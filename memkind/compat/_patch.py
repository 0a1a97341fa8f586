"""Puts the drop-ins into the libraries' own modules, and takes them out again."""

import functools
import importlib
import importlib.util
import sys
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from types import ModuleType

from memkind._imports import ARRAY_LIBRARIES, RUNTIME_BINDINGS, ImportWatcher
from memkind.compat._arrays import Diverted, Replaced, hooks_for
from memkind.compat._binding import Binding

_WATCHER = "imports"

_lock = threading.RLock()
# What undoes each patch: by the name of a binding, by the module of an array library, or by _WATCHER.
_patches: dict[object, Callable[[], object]] = {}


def install(*, arrays: bool = False) -> AbstractContextManager[object]:
    """Patches the runtime's copy calls in hip-python and CuPy. Imports whichever is installed.

    With `arrays`, memkind also takes over CuPy's and PyTorch's own transfers between the host and a GPU.
    PyTorch is not imported for that, but patched when the program imports it.

    The patch holds from this call on. Used in `with`, it is undone at the end of the block, unless it
    was there before.
    """

    def take_over(library: ModuleType) -> None:
        if patch_transfers(library):
            undo.callback(_restore, library)

    undo = ExitStack()
    with _lock:
        for name in filter(patch_binding, RUNTIME_BINDINGS):
            undo.callback(_restore, name)
        if arrays and _WATCHER not in _patches:
            _patches[_WATCHER] = ImportWatcher(ARRAY_LIBRARIES, take_over).stop
            undo.callback(_restore, _WATCHER)
    return undo


def uninstall() -> None:
    """Undoes `install`. Does nothing if it is not in force."""
    for name in list(_patches):
        _restore(name)


def patch_binding(library: str) -> bool:
    """Whether this call is what patched it."""
    if library in _patches or not (binding := _binding_for(library)):
        return False
    replaced = {name: getattr(binding.module, name) for name in binding.replacements}
    _patches[library] = functools.partial(_update, binding, replaced)
    _update(binding, binding.replacements)
    return True


def patch_transfers(library: ModuleType) -> bool:
    if library in _patches:
        return False
    undo = ExitStack()
    _patches[library] = undo.close
    for hook in _expected_hooks(library):
        hook.install()
        undo.callback(hook.remove)
    return True


@functools.cache
def _expected_hooks(library: ModuleType) -> Sequence[Replaced | Diverted]:
    try:
        return hooks_for(library)
    except (AttributeError, TypeError, ValueError) as error:
        message = f"memkind does not know this version of {library.__name__}, and leaves it alone: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)
        return ()


def _binding_for(library: str) -> Binding | None:
    if importlib.util.find_spec(library) is None:
        return None
    try:  # it has none yet if the program's own import of the drop-in is what imports the library
        return getattr(importlib.import_module(f"memkind.compat.{library}"), "_BINDING", None)
    except ImportError as error:
        message = f"{library} is installed but cannot be imported, so it is not patched: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=4)
        return None


def _restore(name: object) -> None:
    with _lock:
        if undo := _patches.pop(name, None):
            undo()


def _update(binding: Binding, functions: Mapping[str, object]) -> None:
    """A re-export that was imported while the patch held has copied it, so those are looked up afresh."""
    for module in (binding.module, *(sys.modules[name] for name in binding.reexports if name in sys.modules)):
        vars(module).update(functions)
