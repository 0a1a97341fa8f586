"""The faults of this HIP release, and how many of them memkind has been seen to cover."""

from memkind._quirks import Way, quirks_for
from memkind._quirks.command import as_data, caveat
from memkind._text import counted, dotted
from memkind.doctor.model import System
from memkind.doctor.report import Section


def check(system: System) -> Section:
    if not system.runtime or system.platform != "hip":
        return Section("quirks", "Quirks", {"quirks": []})
    version = system.runtime.version[:2]
    quirks = quirks_for(version)
    facts = {"quirks": [as_data(quirk, version) for quirk in quirks], "caveat": caveat(version) or None}
    section = Section("quirks", f"Quirks of HIP {dotted(version)}", facts)
    witnessed = [quirk for quirk in quirks if quirk.witnesses]
    engine, guard = (
        [quirk for quirk in witnessed if quirk.cover(way, version).is_safe] for way in (Way.ENGINE, Way.GUARD)
    )
    section.lines += filter(None, [caveat(version)])
    section.lines.append(
        f"`memkind quirks {dotted(version)}` lists {counted(len(quirks), 'quirk')}. Of the {len(witnessed)} "
        f"that have a witness, memkind covers {len(engine)} and the guard {len(guard)}."
    )
    section.lines += [f"- {quirk.summary}. {quirk.advice}" for quirk in quirks if quirk.advice]
    return section
