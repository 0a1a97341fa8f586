"""Fuzz reports: stored ones, and ones that tests put together."""

import json
from pathlib import Path

from memkind.fuzz.cases import to_json

# Every later release must read these as they are.
STORED = {number: Path(__file__).parent / f"fuzz/report-format-{number}.json" for number in range(1, 6)}


def run(cases, version=None):
    """A run whose findings have these cases, by cause."""
    findings = [{"cause": cause, "case": to_json(case)} for cause, case in cases.items()]
    if not version:
        return {"findings": findings}
    runtime = {"platform": "hip", "version": list(map(int, version.split(".")))}
    return {"target": version, "runtime": {**runtime, "unavailable": {}}, "findings": findings}


def write(folder, *runs):
    path = folder / "old.json"
    path.write_text(json.dumps({"format": 1, "runs": runs}))
    return path
