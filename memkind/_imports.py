"""Acts when a program imports a module. It needs no other part of memkind, since `run` loads it alone."""

import importlib.util
import sys
from collections.abc import Callable, Iterable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

ARRAY_LIBRARIES = ("cupy", "torch", "safetensors.torch")
RUNTIME_BINDINGS = ("hip", "cupy")


class ImportWatcher:
    """Calls `action` with each of the named modules: now if it is imported, or else as soon as it is."""

    def __init__(self, names: Iterable[str], action: Callable[[ModuleType], object]) -> None:
        self._action, self._awaited = action, set(names)
        for name in sorted(self._awaited):
            if module := sys.modules.get(name):
                self._act(module)
        sys.meta_path.insert(0, self)

    def stop(self) -> None:
        """Makes a new list, since another thread may be walking the old one."""
        self._awaited.clear()
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(self, name: str, _path: object, _target: object = None) -> ModuleSpec | None:
        """Gives the other finders' answer, with a loader that reports once and is then as it was."""
        if name not in self._awaited:
            return None
        self._awaited.remove(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._awaited.add(name)
        if spec and spec.loader:
            spec.loader = _ReportingLoader(spec.loader, self._act)  # type: ignore[assignment]
        return spec

    def _act(self, module: ModuleType) -> None:
        if module.__name__ in self._awaited:
            self._awaited.remove(module.__name__)
            self._action(module)


class _ReportingLoader:
    def __init__(self, loader: Any, report: Callable[[ModuleType], None]) -> None:
        self._loader, self._report = loader, report

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._report(module)
