"""XNACK: whether GPUs retry page faults, and so can migrate managed memory on demand."""

from memkind.doctor.fatbin.targets import Target
from memkind.doctor.model import Gpu, System
from memkind.doctor.report import Section

_VARIABLE = "HSA_XNACK"
_MODES = {"1": "on", "0": "off"}


def _mode(gpu: Gpu) -> str:
    features = Target.parse(gpu.architecture).features
    return "on" if "xnack+" in features else "off" if "xnack-" in features else "unsupported"


def check(system: System) -> Section:
    value = system.environment.get(_VARIABLE)
    modes = [_mode(gpu) for gpu in system.visible_gpus] if system.platform == "hip" else []
    section = Section("xnack", "XNACK", {_VARIABLE: value, "modes": modes})
    if not modes:
        return section
    setting = f"{_VARIABLE} is not set" if value is None else f"{_VARIABLE}={value}"
    section.lines.append(f"{setting}; {', '.join(f'{mode} for GPU {n}' for n, mode in enumerate(modes))}")
    if value and value not in _MODES:
        section.complain(f"{setting} is ignored.", "Set it to 1 or 0, or unset it.")
    elif value == "1" and "on" not in modes:
        section.complain(
            f"{setting}, but XNACK is on for no GPU, so a kernel that touches pageable memory will fault.",
            "Unset it, and pin that memory. XNACK needs an amdgpu driver with HMM, and every GPU in the "
            "machine must support it.",
        )
    return section
