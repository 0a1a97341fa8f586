"""Whether hip-python and CuPy were built for the runtime in use. Reads their files, and imports neither."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib import metadata

from memkind.doctor.model import Library, System
from memkind.doctor.packages import recorded_files
from memkind.doctor.report import Section, dotted

_CUPY = re.compile(r"(amd-)?cupy(-rocm-(?P<hip>\d+)-\d+|-cuda(?P<cuda>\d\d)[\dx])?")
_CUPY_RUNTIME_MODULE = r"^cupy_backends/cuda/api/runtime\..*so,"
_LINKED_HIP = re.compile(rb"libamdhip64\.so\.(\d+)")
# hip-python's own version is ROCm's, which from ROCm 10 is not HIP's. The second holds the first's version.
_HIP_PYTHON = ("hip-python", "rocm-bindings-core")
_HIP_PYTHON_VERSION_MODULES = r"^(hip/__init__|rocm/version)\.py,"
_HIP_VERSION_NAME = re.compile(rb"""HIP_VERSION_NAME = (?:\w+ = )?["'](\d+)\.(\d+)""")


@dataclass
class _Binding:
    name: str
    version: str
    platform: str | None
    built_for: list[int]

    def __str__(self) -> str:
        target = (
            f"{self.platform.upper()} {dotted(self.built_for)}" if self.platform else "an unknown runtime"
        )
        return f"{self.name} {self.version} was built for {target}"


def check(system: System) -> Section:
    bindings = list(_installed())
    section = Section("bindings", "Python bindings", {"packages": [asdict(binding) for binding in bindings]})
    section.lines += map(str, bindings)
    if len(cupys := [binding.name for binding in bindings if _CUPY.fullmatch(binding.name)]) > 1:
        section.complain(
            f"{' and '.join(cupys)} are installed over each other.", "Uninstall them all, then install one."
        )
    for binding in bindings:
        if system.runtime and binding.platform:
            _compare(section, binding, system.runtime)
    return section


def _compare(section: Section, binding: _Binding, runtime: Library) -> None:
    """Minor versions keep the ABI, and a CUDA driver also runs code for older major versions."""
    built, running = binding.built_for[0], runtime.version[0]
    if (
        binding.platform != runtime.platform
        or built > running
        or (runtime.platform == "hip" and built < running)
    ):
        name = f"{runtime.platform.upper()} {dotted(runtime.version[:2])}"
        section.complain(
            f"{binding}, but the runtime is {name}. It may fail to load, load a second runtime, or misread "
            "memory types.",
            f"Replace {binding.name} with a build for {name}, or install the runtime that it was built for.",
        )


def _installed() -> Iterator[_Binding]:
    seen = set()
    for distribution in metadata.distributions():
        name = re.sub(r"[-_.]+", "-", distribution.metadata["Name"] or "").lower()
        if name in seen:  # hidden by one earlier on the path
            continue
        seen.add(name)
        if name in _HIP_PYTHON:
            if version := _search(distribution, _HIP_PYTHON_VERSION_MODULES, _HIP_VERSION_NAME):
                yield _Binding("hip-python", distribution.version, "hip", version)
        elif match := _CUPY.fullmatch(name):
            if match["cuda"]:
                yield _Binding(name, distribution.version, "cuda", [int(match["cuda"])])
            else:
                linked = _search(distribution, _CUPY_RUNTIME_MODULE, _LINKED_HIP)
                version = linked or ([int(match["hip"])] if match["hip"] else [])
                yield _Binding(name, distribution.version, "hip" if version else None, version)


def _search(distribution: metadata.Distribution, files: str, version: re.Pattern[bytes]) -> list[int]:
    for path in recorded_files(distribution, files):
        if path.is_file() and (match := version.search(path.read_bytes())):
            return [int(part) for part in match.groups()]
    return []
