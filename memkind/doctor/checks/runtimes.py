"""Every HIP runtime, HSA runtime and CUDA driver, and whether they clash."""

from memkind._text import dotted
from memkind.doctor.model import Library, System
from memkind.doctor.report import Section

_FIELDS = ("platform", "path", "loaded", "loaded_by", "package", "hsa_path", "load_error", "start_error")


def check(system: System) -> Section:
    section = Section("runtimes", "Runtimes", {"emulated_release": system.emulated_release, "libraries": []})
    if system.emulated_release:
        section.lines.append(f"Emulated: ROCm {system.emulated_release} runs on a software HSA agent.")
    for library in sorted(system.libraries, key=lambda library: library is not system.runtime):
        in_use = library is system.runtime
        facts = {name: getattr(library, name) for name in _FIELDS}
        section.facts["libraries"].append({**facts, "version": list(library.version), "in_use": in_use})
        section.lines += _describe(library, in_use)
    if not system.libraries:
        section.lines.append("None is loaded or installed.")
    for platform in ("hip", "hsa"):
        _check_duplicates(section, system, platform)
    _check_usable(section, system)
    return section


def _title(library: Library) -> str:
    return f"{library.platform.upper()} {dotted(library.version)}".strip()


def _describe(library: Library, in_use: bool) -> list[str]:
    state = "loaded" if library.loaded else "not loaded"
    notes = [
        f"{state} by `import {library.loaded_by}`" if library.loaded_by else state,
        library.package and f"from {library.package}",
        in_use and "memkind uses this one",
        library.load_error and f"unusable: {library.load_error}",
    ]
    return [f"{_title(library)}: {'; '.join(note for note in notes if note)}", f"    {library.path}"]


def _origin(library: Library) -> str:
    notes = [library.package, library.loaded_by and f"loaded by `import {library.loaded_by}`"]
    return f"{library.path} ({', '.join(filter(None, [_title(library), *notes]))})"


def _check_duplicates(section: Section, system: System, platform: str) -> None:
    loaded = [library for library in system.libraries if library.loaded and library.platform == platform]
    if len(loaded) > 1:
        section.complain(
            f"{len(loaded)} {platform.upper()} runtimes are loaded: {' and '.join(map(_origin, loaded))}. "
            "Each takes the other's GPU memory for host memory, and their streams cannot be mixed.",
            "Install builds that share one ROCm. If the major versions agree, it may be enough to import the "
            "package that bundles a runtime first. memkind's own copies are safe either way.",
        )


def _check_usable(section: Section, system: System) -> None:
    chosen = system.environment.get("MEMKIND_HIP_LIBRARY")
    broken = [library for library in system.libraries if library.load_error]
    for library in broken:
        if library.path == chosen:
            section.complain(
                f"MEMKIND_HIP_LIBRARY={chosen} cannot be used: {library.load_error}.",
                "Set it to a libamdhip64 that loads, or unset it.",
            )
        elif library.loaded or not system.visible_gpus:
            section.complain(
                f"{library.path} cannot be used: {library.load_error}.",
                f"Reinstall {library.package or 'it'}. If a library is missing, install that, or add its "
                "folder to LD_LIBRARY_PATH.",
            )
    if system.runtime or broken:
        return
    if unfound := [library.path for library in system.libraries if library.platform == "hip"]:
        section.complain(
            "A HIP runtime is installed, but not where memkind looks.",
            "Import the package that bundles it before the first copy, or set "
            f"MEMKIND_HIP_LIBRARY={unfound[0]}",
        )
    else:
        section.complain(
            "No HIP runtime or CUDA driver is installed, so only host arrays can be copied.",
            "Install ROCm or NVIDIA's driver. If ROCm is in an unusual folder, set ROCM_PATH to it. With no "
            "GPU, `memkind emulate` runs ROCm on the CPU.",
        )
