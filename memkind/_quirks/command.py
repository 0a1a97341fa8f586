"""`memkind quirks`."""

import argparse
import json
from collections.abc import Iterator, Sequence

from memkind._command import new_parser
from memkind._quirks import NEWEST_RUN, RECORDS, Record, Way, quirks_for
from memkind._quirks.model import VERSION
from memkind._text import dotted, tabulated

Version = tuple[int, ...]


def as_data(record: Record, version: Version = ()) -> dict[str, object]:
    texts = (
        "name",
        "versions",
        "summary",
        "workaround",
        "evidence",
        "fix",
        "advice",
        "if_left",
        "unwitnessed",
    )
    return {name: getattr(record, name) or None for name in texts} | {
        "effects": [effect.value for effect in record.effects],
        "cover": {way.value: record.cover(way, version).value for way in Way},
        "limits": [limit.place for limit in record.limits],
        "witnesses": [witness._asdict() for witness in record.witnesses],
    }


def caveat(version: Version) -> str:
    if version[:2] <= NEWEST_RUN:
        return ""
    return (
        f"memkind has never run on a HIP newer than {dotted(NEWEST_RUN)}, so what it says of HIP "
        f"{dotted(version[:2])} is read from source or assumed. `memkind fuzz` tests it."
    )


def _version(text: str) -> Version:
    if not (match := VERSION.fullmatch(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is no version; give one of HIP's, such as 6.3 or 7.2.4")
    return int(match[1]), int(match[2])


def _sections(versions: list[Version]) -> dict[str, tuple[str, list[Record], Version]]:
    """By key in the JSON: a heading, the records, and the version whose cover is shown."""
    if not versions:
        return {"quirks": ("All quirks", list(RECORDS.values()), ())}
    old, new = versions[0], versions[-1]
    before, after = quirks_for(old), quirks_for(new)
    if len(versions) == 1:
        return {"quirks": (f"Quirks of HIP {dotted(new)}", after, new)}
    added = [record for record in after if record not in before]
    gone = [record for record in before if record not in after]
    return {
        "added": (f"In HIP {dotted(new)}, and not in {dotted(old)}", added, new),
        "gone": (f"In HIP {dotted(old)}, and not in {dotted(new)}", gone, old),
    }


def _table(records: list[Record], version: Version) -> Iterator[str]:
    rows = [["HIP", "worst effect", *(way.value for way in Way), "quirk"]]
    for record in records:
        covers = (record.cover(way, version).value if record.witnesses else "-" for way in Way)
        title = f"{record.name}: {record.summary}"
        rows.append([record.versions or "CUDA", record.effects[0].value, *covers, title])
    return map("".join, tabulated(rows) if records else [])


def main(argv: Sequence[str]) -> int:
    parser = new_parser("quirks", "List ROCm's known faults: all, a version's, or the changes between two.")
    parser.add_argument("--json", action="store_true", help="print the whole records as JSON")
    parser.add_argument("old", nargs="?", type=_version, metavar="OLD", help="a version of HIP, such as 6.3")
    parser.add_argument("new", nargs="?", type=_version, metavar="NEW", help="another, to compare with")
    options = parser.parse_intermixed_args(argv)
    versions = [version for version in (options.old, options.new) if version]
    sections, warning = _sections(versions), caveat(max(versions, default=()))
    if options.json:
        data = {key: [as_data(one, at) for one in records] for key, (_, records, at) in sections.items()}
        print(json.dumps({"format": 1, **data, "caveat": warning or None}, indent=1))
        return 0
    for heading, records, version in sections.values():
        print(f"{heading}: {len(records)}", *_table(records, version), "", sep="\n")
    print("Cover was measured in the emulator. A dash: no witness, so no claim. partly: some cases remain.")
    print(warning, end="\n" * bool(warning))
    return 0
