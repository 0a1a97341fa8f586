"""How reliably `memkind fuzz` finds ROCm's known faults: each must show for 19 seeds in 20.

Usage: python benchmarks/fuzz_power.py [--seeds N] [--seconds S] [RELEASE ...]
With the defaults it takes 70 minutes, and wants two idle cores. Exit status 1 means a missed target.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from memkind.emulator import RELEASES

TARGET_SHARE = 19 / 20
OFFSET, MEMKIND = "DEFAULT_KIND_OFFSET", "any finding against memkind"
PRESENT = {
    "5.7.1": [OFFSET, "PITCH_TRUNCATED"],
    "6.0.2": [OFFSET],
    "6.4.3": ["CAPTURED_COPY_NEVER_RUNS"],
    "7.2.4": ["CAPTURED_COPY_NEVER_RUNS", "OVERRUN_ACCEPTED"],
}
ABSENT = {"5.2.3": [OFFSET], "6.1.0": [OFFSET]}


def search(release: str, seed: int, seconds: float) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        options = {
            "emulate": release,
            "seed": seed,
            "seconds": seconds,
            "json": report,
            "reproducers": folder,
        }
        arguments = [f"--{name}={value}" for name, value in options.items()]
        done = subprocess.run(
            [sys.executable, "-m", "memkind", "fuzz", *arguments], stdout=subprocess.DEVNULL
        )
        if done.returncode not in (0, 1):
            sys.exit(f"memkind fuzz could not run on {release}")
        return json.loads(report.read_text())["runs"][0]


def causes(run: dict[str, Any]) -> set[str]:
    """A new finding counts as the quirk that it resembles, or no release could fail an absence."""
    found = set()
    for finding in run["findings"]:
        found.add(finding["cause"])
        if f"resembles {OFFSET}" in finding["title"]:
            found.add(OFFSET)
        if "memkind" in finding["failures"]:
            found.add(MEMKIND)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("releases", nargs="*", default=list(RELEASES), metavar="RELEASE")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    met = True
    for release in options.releases:
        runs = [search(release, seed, options.seconds) for seed in range(1, options.seeds + 1)]
        cases = [run["cases"] for run in runs]
        print(f"{release}: {statistics.median(cases):.0f} cases a run (least {min(cases)})", flush=True)
        targets = dict.fromkeys(PRESENT.get(release, []), True)
        targets |= dict.fromkeys([*ABSENT.get(release, []), MEMKIND], False)
        for cause, wanted in targets.items():
            misses = [seed for seed, run in enumerate(runs, 1) if (cause in causes(run)) != wanted]
            hits = len(runs) - len(misses)
            met &= hits >= (TARGET_SHARE if wanted else 1) * len(runs)
            outcome = f"{'found' if wanted else 'absent'} for {hits} of {len(runs)} seeds"
            print(f"  {cause}: {outcome}{f', not for {misses}' if misses else ''}", flush=True)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
