"""The GPUs, their architectures and their peer access."""

from dataclasses import asdict

from memkind._text import dotted
from memkind.doctor.checks.visibility import hiding_variable
from memkind.doctor.model import Gpu, System
from memkind.doctor.report import Section

_GIB = 1 << 30
_LISTING_TOOLS = {"hip": "rocminfo", "cuda": "nvidia-smi"}


def check(system: System) -> Section:
    visible = system.visible_gpus
    unseen = [gpu for gpu in system.gpus if gpu.device is None]
    section = Section("gpus", "GPUs", {"gpus": [asdict(gpu) for gpu in visible + unseen]})
    section.lines += [_describe(gpu, len(visible)) for gpu in visible]
    variable = hiding_variable(system)
    comgr_error = system.runtime and system.runtime.comgr_error
    why = "not usable without comgr" if comgr_error else "not supported by this runtime"
    why = f"not visible under {variable}" if variable else why
    section.lines += [f"-: {gpu.name}, {gpu.architecture}, PCI {gpu.pci}; {why}" for gpu in unseen]
    if not (runtime := system.runtime):
        return section
    name = f"{runtime.platform.upper()} {dotted(runtime.version[:2])}"
    if unseen and comgr_error:
        section.complain(
            f"{name} cannot use any GPU without comgr: {comgr_error}.",
            "Install the comgr of this ROCm release: `comgr` from AMD, or `libamd-comgr` from Debian.",
        )
    elif unseen and not variable and not visible:
        section.complain(
            f"{name} does not support {', '.join(sorted({gpu.architecture for gpu in unseen}))}.",
            "Install a ROCm release that supports this GPU.",
        )
    elif not visible:
        section.lines.append("None is visible.")
        section.complain(
            f"{name} finds no GPU{f' ({runtime.start_error})' if runtime.start_error else ''}.",
            f"Fix any problem below, then see whether `{_LISTING_TOOLS[runtime.platform]}` lists the GPU. "
            "With no GPU, `memkind emulate` runs ROCm on the CPU.",
        )
    return section


def _describe(gpu: Gpu, count: int) -> str:
    gibibytes = (gpu.memory_bytes or 0) / _GIB
    line = f"{gpu.device}: {gpu.name}, {gpu.architecture}, {gibibytes:.1f} GiB, PCI {gpu.pci}"
    if gpu.peers:
        return f"{line}; peer access to {', '.join(map(str, gpu.peers))}"
    return f"{line}; no peer access" if count > 1 else line
