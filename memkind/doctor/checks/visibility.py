"""The variables that hide, renumber or rename GPUs."""

from memkind._text import counted
from memkind.doctor.model import System
from memkind.doctor.report import Section

_HSA, _HIP, _CUDA = "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"
_SHOWN = (_HSA, _HIP, _CUDA, "GPU_DEVICE_ORDINAL", "HSA_OVERRIDE_GFX_VERSION")


def hiding_variable(system: System) -> str | None:
    """The variable that the runtime itself obeys. HIP falls back on CUDA's."""
    names = (_CUDA,) if system.platform == "cuda" else (_HIP, _CUDA)
    return next((name for name in names if name in system.environment), None)


def check(system: System) -> Section:
    values = {name: system.environment.get(name) for name in _SHOWN}
    section = Section("visibility", "Visibility", dict(values))
    section.lines += [f"{name}={value}" for name, value in values.items() if value is not None]
    if not section.lines:
        section.lines.append("No *_VISIBLE_DEVICES variable is set.")
    on_hip = system.platform == "hip"
    if on_hip and (value := values[_HSA]) is not None:
        _check_list(section, _HSA, value, len(system.gpus), "Unset it to see which GPUs there are.")
    if system.runtime and (name := hiding_variable(system)):
        advice = "Unset it to see which GPUs there are."
        if on_hip and system.gpus:
            advice = f"Choose from {','.join(str(gpu.ordinal) for gpu in system.gpus)}, or unset it."
            if values[_HSA] is not None:
                advice += f" It counts from 0 among the GPUs that {_HSA} leaves."
        _check_list(section, name, system.environment[name], len(system.visible_gpus), advice)
    if on_hip and None not in (values[_HIP], values[_CUDA]) and values[_HIP] != values[_CUDA]:
        section.complain(
            f"{_HIP}={values[_HIP]} and {_CUDA}={values[_CUDA]} disagree. HIP obeys the first, "
            "but libraries that read the second will count other GPUs.",
            f"Unset {_CUDA}, or give both the same value.",
        )
    return section


def _check_list(section: Section, name: str, value: str, found: int, advice: str) -> None:
    """Judges by what the runtime made of the list, since its parsing differs by release."""
    wanted = len(set(filter(None, value.split(","))))
    if not wanted and not found:
        section.complain(f"{name} is set but empty, which hides every GPU.", advice)
    elif found < wanted:
        section.complain(
            f"{name}={value} names {counted(wanted, 'GPU')} but selects {found}. The list ends at the first "
            "entry that is no GPU's number or UUID.",
            advice,
        )
