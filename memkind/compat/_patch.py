"""Puts the drop-ins' copy calls into the libraries' own modules, and takes them out again."""

import importlib
import importlib.util
import sys
import threading
import warnings
from contextlib import AbstractContextManager, ExitStack
from types import ModuleType

from memkind.compat._binding import Binding

_LIBRARIES = ("hip", "cupy")

_lock = threading.RLock()
_patched: dict[str, tuple[Binding, dict[str, object]]] = {}  # with the functions that were replaced


def install() -> AbstractContextManager[object]:
    """Patches hip-python and CuPy in place. Imports whichever is installed.

    The patch holds from this call on. Used in `with`, it is undone at the end of the block, unless it
    was there before.
    """
    undo = ExitStack()
    with _lock:
        for library in _LIBRARIES:
            if library not in _patched and (binding := _binding_for(library)):
                _patch(library, binding)
                undo.callback(_restore, library)
    return undo


def uninstall() -> None:
    """Undoes `install`. Does nothing if it is not in force."""
    for library in _LIBRARIES:
        _restore(library)


def _binding_for(library: str) -> Binding | None:
    if importlib.util.find_spec(library) is None:
        return None
    try:
        binding: Binding = importlib.import_module(f"memkind.compat.{library}")._BINDING
    except ImportError as error:
        message = f"{library} is installed but cannot be imported, so it is not patched: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
        return None
    return binding


def _patch(library: str, binding: Binding) -> None:
    _patched[library] = binding, {name: getattr(binding.module, name) for name in binding.replacements}
    for module in _modules_of(binding):
        vars(module).update(binding.replacements)


def _restore(library: str) -> None:
    with _lock:
        if library not in _patched:
            return
        binding, replaced = _patched.pop(library)
        for module in _modules_of(binding):
            vars(module).update(replaced)


def _modules_of(binding: Binding) -> list[ModuleType]:
    """A re-export that was imported while the patch held has copied it, so the list is made afresh."""
    return [binding.module, *(sys.modules[name] for name in binding.reexports if name in sys.modules)]
