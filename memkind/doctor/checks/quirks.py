"""The faults of this HIP release that memkind works around, and the few that it cannot."""

from memkind._core.runtimes.quirks import NEWEST, Quirk, quirks_for
from memkind._text import counted, dotted
from memkind.doctor.model import System
from memkind.doctor.report import Section

# The quirks that memkind cannot wholly work around, and what the user must do about each.
_ADVICE = {
    Quirk.VMM_COPIES_LOST: "Do not use virtual memory (hipMemMap) on this release, or upgrade ROCm.",
    Quirk.VMM_MAP_OVERFLOWS: "Do not use virtual memory (hipMemMap) on such a machine, or upgrade ROCm.",
    Quirk.RESET_FREES_TWICE: "Before a reset, leave every `memkind.pinned` block, and unregister any "
    "memory that you registered yourself.",
}


def check(system: System) -> Section:
    if not system.runtime or system.platform != "hip":
        return Section("quirks", "Quirks", {"quirks": []})
    version = system.runtime.version[:2]
    quirks = [quirk for quirk in Quirk if quirk in quirks_for(version)]
    facts = [
        {
            "name": quirk.name,
            "summary": quirk.summary,
            "workaround": quirk.workaround,
            "evidence": quirk.evidence,
            "fix": quirk.fix or None,
            "advice": _ADVICE.get(quirk),
        }
        for quirk in quirks
    ]
    section = Section("quirks", f"Quirks of HIP {dotted(version)}", {"quirks": facts})
    if version > NEWEST:
        section.lines.append(f"This release is newer than memkind knows; these are HIP {dotted(NEWEST)}'s.")
    advice = [f"- {quirk.summary}. {_ADVICE[quirk]}" for quirk in quirks if quirk in _ADVICE]
    handled = counted(len(quirks) - len(advice), "quirk")
    section.lines.append(f"memkind handles {handled} with no action from you; `--json` lists them.")
    section.lines += advice
    return section
