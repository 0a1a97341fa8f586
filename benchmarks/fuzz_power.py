"""How surely `memkind fuzz` finds ROCm's known faults: each must show in time for 19 seeds in 20.

Usage: python benchmarks/fuzz_power.py [--seeds N] [--stop-when-found] [RELEASE ...]
It runs the command's search with its default subjects and no witnesses, and wants two idle cores. With the
defaults it takes about two hours. Exit status 1 means a missed target. The runtimes are emulated, with two
gfx90a GPUs. No seed may blame memkind, or report a fault on a release that has fixed it.
"""

import argparse
import math
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass

from hypothesis.configuration import set_hypothesis_home_dir

from memkind.emulator import RELEASES
from memkind.fuzz.cases.generate import generate
from memkind.fuzz.judging.findings import Finding
from memkind.fuzz.judging.search import open_search
from memkind.fuzz.running.runner import Target
from memkind.fuzz.subjects import DEFAULT_SUBJECTS

TARGET_SHARE = 19 / 20
SHORT, LONG = 30, 60  # seconds
TIMEOUT = 5
OFFSET = "DEFAULT_KIND_OFFSET"


@dataclass(frozen=True)
class Goal:
    name: str
    matches: Callable[[Finding], bool]
    seconds: float = SHORT


def quirk(name: str, seconds: float = SHORT) -> Goal:
    """A new finding counts as the quirk that it resembles, or no release could fail an absence."""
    return Goal(name, lambda finding: finding.cause == name or f"resembles {name}," in finding.title, seconds)


def is_offset_in_driver_style_call(finding: Finding) -> bool:
    return finding.cause == OFFSET and any(
        name.startswith(("hipDrv", "hipMemcpyParam")) for name in finding.calls
    )


PRESENT = {
    "5.7.1": [quirk(OFFSET), quirk("PITCH_TRUNCATED"), quirk("MEMSET_FILLS_ONE_ROW", LONG)],
    "6.0.2": [quirk(OFFSET), Goal(f"{OFFSET} in a driver-style call", is_offset_in_driver_style_call, LONG)],
    "6.1.0": [quirk("DRIVER_DOWNLOAD_MISPLACED", LONG)],
    "6.4.3": [quirk("CAPTURED_COPY_NEVER_RUNS")],
    "7.2.4": [quirk("CAPTURED_COPY_NEVER_RUNS"), quirk("OVERRUN_ACCEPTED")],
}
ABSENT = {"5.2.3": [quirk(OFFSET)], "6.1.0": [quirk(OFFSET)]}
MEMKIND = Goal("any finding against memkind", lambda finding: "memkind" in finding.failures)


def search(release: str, seed: int, stop_when_found: bool) -> dict[Goal, float]:
    """When the case began that showed each goal. The command, too, finishes a case that it has begun."""
    wanted = PRESENT.get(release, [])
    goals, seen = [*wanted, *ABSENT.get(release, []), MEMKIND], {}
    target, started = Target.emulated(release), time.monotonic()
    with open_search(target, list(DEFAULT_SUBJECTS), TIMEOUT) as search:
        for case in generate(search.run.runtime, seed):
            elapsed = time.monotonic() - started
            is_done = stop_when_found and wanted and all(goal in seen for goal in wanted)
            if is_done or elapsed > max(goal.seconds for goal in goals):
                break
            search.examine(case)
            for goal in goals:
                if any(map(goal.matches, search.run.findings)):
                    seen.setdefault(goal, elapsed)
    return seen


def report(release: str, runs: list[dict[Goal, float]]) -> bool:
    met = True
    for goal in PRESENT.get(release, []):
        times = [seen.get(goal, math.inf) for seen in runs]
        hits = sum(seconds <= goal.seconds for seconds in times)
        met &= hits >= TARGET_SHARE * len(runs)
        spread = f"median {statistics.median(times):.0f} s, slowest {max(times):.0f} s"
        print(f"{release}: {goal.name} within {goal.seconds} s for {hits} of {len(runs)} seeds ({spread})")
    for goal in [*ABSENT.get(release, []), MEMKIND]:
        hits = sum(goal in seen for seen in runs)
        met &= not hits
        print(f"{release}: {goal.name} for {hits} of {len(runs)} seeds (target: none)", flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("releases", nargs="*", default=list(RELEASES), metavar="RELEASE")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument(
        "--stop-when-found", action="store_true", help="quicker, but a weaker test of absence"
    )
    options = parser.parse_args()
    seeds = range(1, options.seeds + 1)
    with tempfile.TemporaryDirectory() as scratch:
        set_hypothesis_home_dir(scratch)
        results = [
            report(release, [search(release, seed, options.stop_when_found) for seed in seeds])
            for release in options.releases
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
