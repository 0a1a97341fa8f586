"""Every entry point, pair of memories and label: raw HIP beside the guard and the header."""

import itertools
import json
from pathlib import Path

import emulated
import pytest
from guard_lines import faults, findings

from compiled.entry_points import COPIES, HEADER, MEMORIES, NODES, rows_of
from memkind._quirks import Cover, Quirk, Way
from memkind.emulator import RELEASES

MATRIX = Path(__file__).parent / "inside" / "matrix.py"
CALLS = [
    *((name, "now") for name in COPIES),
    *((name, "captured") for name in COPIES if name.endswith("Async")),
    *((name, "node") for name in NODES),
]
CASES = [
    (name, mode, dst, src, label, offset)
    for (name, mode), dst, src in itertools.product(CALLS, MEMORIES, MEMORIES)
    for label in ("default", "explicit", "device")
    if label != "device" or ("pageable" not in (dst, src) and {dst, src} != {"device"})
    for offset in ("0", "32")
]
# These touch calls that are right here, since nothing races with them.
LACK_A_WAIT = {"DEVICE_COPY_RETURNS_EARLY", "PAGEABLE_SOURCE_READ_LATE", "PAGEABLE_COPY_UNORDERED"}


def crashes_raw(version, name, mode, dst, src, *_):
    """Leaving these out only saves time."""
    if Quirk.HOST_COPY_CRASHES.affects(version) and rows_of(name) == 1:
        return "registered" in (dst, src) and not {"pageable", "device"} & {dst, src}
    if Quirk.DRIVER_NODE_FAILS.affects(version):
        return name == "hipDrvGraphAddMemcpyNode"
    return Quirk.CAPTURED_PAGEABLE_CRASHES.affects(version) and mode != "now" and dst == src == "pageable"


def is_left_to_hip(way, version, name, mode, dst, src, label, _):
    """Whether a fault touches it that, by its record, the way does not avoid."""
    is_graph_of_pageable = mode != "now" and dst == src == "pageable"
    is_host_node = name == "hipGraphAddMemcpyNode1D" and "device" not in (dst, src)
    touches = {
        Quirk.CAPTURED_PAGEABLE_WRONG: is_graph_of_pageable,
        Quirk.CAPTURED_PAGEABLE_CRASHES: is_graph_of_pageable,
        Quirk.HOST_COPY_CRASHES: is_host_node and crashes_raw(version, name, mode, dst, src),
        Quirk.HOST_NODE_REFUSED: is_host_node and label == "explicit" and "pageable" in (dst, src),
        Quirk.DRIVER_NODE_FAILS: name == "hipDrvGraphAddMemcpyNode",
    }
    traits = ["node call"] * (mode == "node")
    faults = (record for record in touches if touches[record] and record.affects(version))
    return any(record.cover_of_case(way, version, traits) is not Cover.AVOIDED for record in faults)


def attempt(release, subject, cases, **options):
    """The outcomes of the calls that the release has, and what was said on stderr."""
    result = emulated.run(release, [MATRIX, subject], input="\n".join(map(" ".join, cases)), **options)
    outcomes = {tuple(case.split()): outcome for case, outcome in map(json.loads, result.stdout.splitlines())}
    assert list(outcomes) == cases, result.stderr
    return {case: outcome for case, outcome in outcomes.items() if "absent" not in outcome}, result.stderr


@pytest.mark.parametrize("release", RELEASES)
def test_the_guard_and_the_header_are_right_and_return_when_hip_does(release):
    version = tuple(map(int, release.split(".")))
    raw, _ = attempt(release, "raw", [case for case in CASES if not crashes_raw(version, *case)])
    right = {case: outcome for case, outcome in raw.items() if outcome.get("right")}
    assert {outcome.get("waited") for outcome in right.values()} == {True, False, None}
    guarded, report = attempt(release, "raw", list(right), guard=True)
    assert guarded == right
    assert {line.verb for line in findings(report)} <= {"LEAVING", "LEFT"}
    assert faults(report, "LEFT") <= LACK_A_WAIT

    wrong = [case for case in CASES if case not in right and not is_left_to_hip(Way.GUARD, version, *case)]
    mended, report = attempt(release, "raw", wrong, guard=True)
    assert mended
    assert "corrected" in report
    for case, outcome in mended.items():
        assert outcome.get("right"), case
        if raw.get(case, {}).get("status") == 0:
            assert outcome.get("waited") == raw[case].get("waited"), case

    plain = [case for case in CASES if case[0] in HEADER and case[4] == "explicit"]
    header, _ = attempt(
        release, "header", [case for case in plain if not is_left_to_hip(Way.HEADER, version, *case)]
    )
    for case, outcome in header.items():
        assert outcome == right[case] if case in right else outcome.get("right"), case
