"""Whether hip-python and CuPy can work with the runtime in use. Reads their files, and imports neither."""

import os
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib import metadata

from memkind._text import dotted
from memkind.doctor.model import Library, System
from memkind.doctor.packages import recorded_files
from memkind.doctor.report import Section

_CUPY = re.compile(r"(amd-)?cupy(-rocm-(?P<hip>\d+)-\d+|-cuda(?P<cuda>\d\d)[\dx])?")
_CUPY_RUNTIME_MODULE = r"^cupy_backends/cuda/api/runtime\..*so,"
_LINKED_HIP = re.compile(rb"libamdhip64\.so\.(\d+)")
# hip-python's own version is ROCm's, which from ROCm 10 is not HIP's. The second holds the first's version.
_HIP_PYTHON = ("hip-python", "rocm-bindings-core")
_HIP_PYTHON_VERSION_MODULES = r"^(hip/__init__|rocm/version)\.py,"
_HIP_VERSION_NAME = re.compile(rb"""HIP_VERSION_NAME = (?:\w+ = )?["'](\d+)\.(\d+)""")
_RENUMBERING_HIP = 6  # it changed hipMemoryType's numbers, and the symbol of hipGetDeviceProperties
_CUPY_WHEELS = {
    ("hip", 7): "cupy-rocm-7-0",
    ("cuda", 11): "cupy-cuda11x",
    ("cuda", 12): "cupy-cuda12x",
    ("cuda", 13): "cupy-cuda13x",
}
_FIRST_HIP_OF_CUPY_14 = 7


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
        if binding.platform and (runtime := _runtime_for(binding, system)):
            if binding.name == "hip-python":
                _judge_hip_python(section, binding, runtime)
            else:
                _judge_cupy(section, binding, runtime, system)
    return section


def _runtime_for(binding: _Binding, system: System) -> Library | None:
    """With GPUs of both vendors, a binding need not be for the platform that memkind chose."""
    others = (each for each in system.libraries if each.platform == binding.platform and each.visible_gpus)
    return system.runtime if system.platform == binding.platform else next(others, system.runtime)


def _mismatch(binding: _Binding, runtime: Library) -> str:
    return f"{binding}, but the runtime is {runtime.platform.upper()} {dotted(runtime.version[:2])}."


def _judge_hip_python(section: Section, binding: _Binding, runtime: Library) -> None:
    """It loads any HIP and finds each function at its first call, so only its constants must agree."""
    built, running = binding.built_for[0], runtime.version[0]
    if runtime.platform != "hip":
        section.complain(
            f"{_mismatch(binding, runtime)} Its calls need an AMD GPU.",
            "Run `pip uninstall hip-python rocm-bindings-hip rocm-bindings-core`. NVIDIA's counterpart is "
            "cuda-python.",
        )
    elif running < _RENUMBERING_HIP <= built:
        section.complain(
            f"{_mismatch(binding, runtime)} It misreads memory types, and hipGetDeviceProperties and "
            "hipMemcpyParam2D fail. Plain copies work.",
            "Upgrade to ROCm 6.0 or later. Until then, use memkind.classify for memory types, "
            "hipDeviceGetAttribute for properties and hipMemcpy2D for 2D copies.",
        )
    elif built < _RENUMBERING_HIP <= running:
        section.complain(
            f"{_mismatch(binding, runtime)} It misreads memory types.",
            "Run `pip install --upgrade hip-python`.",
        )
    elif built > running:
        section.lines.append(f"hip-python works on HIP {running} too, except for functions added since.")


def _judge_cupy(section: Section, binding: _Binding, runtime: Library, system: System) -> None:
    """It links one major version of HIP. A CUDA driver also runs code for older major versions."""
    built, running = binding.built_for[0], runtime.version[0]
    fits = built == running if runtime.platform == "hip" else built <= running
    if fits and binding.platform == runtime.platform:
        return
    remedy = f"Run `pip uninstall {binding.name}`, then {_cupy_installation(runtime)}."
    for library in system.libraries:
        if binding.platform == library.platform == "hip" and library.version[:1] == (built,):
            remedy += (
                f" Or use the HIP {built} that is installed: set MEMKIND_HIP_LIBRARY={library.path} and add "
                f"{os.path.dirname(library.path)} to LD_LIBRARY_PATH."
            )
            break
    section.complain(f"{_mismatch(binding, runtime)} It may fail to load, or load a second runtime.", remedy)


def _cupy_installation(runtime: Library) -> str:
    major = runtime.version[0]
    if wheel := _CUPY_WHEELS.get((runtime.platform, major)):
        return f"`pip install {wheel}`"
    # pip's cache could hold a build for the runtime that was here before.
    command = "pip install --no-cache-dir"
    if runtime.platform == "cuda":
        return f"build CuPy with `{command} cupy`"
    requirement = "'cupy<14'" if major < _FIRST_HIP_OF_CUPY_14 else "cupy"
    processors = sorted({gpu.architecture.partition(":")[0] for gpu in runtime.visible_gpus})
    targets = f" HCC_AMDGPU_TARGET={','.join(processors)}" if processors else ""
    return (
        f"set ROCM_HOME to ROCm's folder and build CuPy with `CUPY_INSTALL_USE_HIP=1{targets} {command} "
        f"{requirement}`"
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
