"""The copy self-test."""

from memkind.doctor import children
from memkind.doctor.model import System
from memkind.doctor.report import Section

_REMEDY = (
    "Make sure that the GPUs have free memory, and look for GPU errors in `sudo dmesg`. If it persists, "
    "`memkind fuzz` can find the smallest failing copy; report that with `memkind doctor --json`."
)
_KERNEL_REMEDY = (
    "Copies stay right, but some layouts are slower and wait. Report this with `memkind doctor --json`, and "
    "set MEMKIND_KERNELS=0 to go without kernels silently."
)
_KERNEL_STATES = {
    "ready": "loaded and checked",
    "off": "turned off by MEMKIND_KERNELS=0",
    "failed": "not usable",
}


def check(system: System, wanted: bool) -> Section:
    section = Section("self_test", "Copy self-test", {"ran": False})
    if not (wanted and system.runtime and system.visible_gpus):
        section.lines.append("Not run: there is no GPU." if wanted else "Not run.")
        return section
    section.facts["ran"] = True
    try:
        result = children.ask("copies", system.environment | system.runtime.needs, path=system.runtime.path)
    except children.ChildError as error:
        section.lines.append("Did not finish.")
        section.complain(f"The copy self-test {error}.", _REMEDY)
        return section
    section.facts |= result
    copies, failures = result["copies"], result["failures"]
    section.lines.append(f"{copies - len(failures)} of {copies} copies match NumPy ({result['seconds']} s).")
    if failures:
        section.complain(
            f"{len(failures)} of {copies} test copies went wrong. First, {failures[0]}.", _REMEDY
        )
    for device, kernels in enumerate(result["kernels"]):
        section.lines.append(f"Kernels on GPU {device}: {_KERNEL_STATES[kernels['state']]}.")
        if kernels["failure"]:
            section.complain(
                f"memkind's kernels cannot be used on GPU {device}: {kernels['failure']}.", _KERNEL_REMEDY
            )
    return section
