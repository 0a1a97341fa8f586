"""Checks memkind's bytes and times it beside its peers, on ROCm or CUDA. Exits with 1 on a missed target."""

import argparse
import json
import os
import re
from dataclasses import asdict
from pathlib import Path

import batches
import overheads
from cases import MIB, all_cases
from plot import draw
from subjects import Arena, cupy, torch
from targets import judge
from timing import side_by_side

import memkind


def describe_machine(emulated: bool) -> str:
    info = memkind.runtime()
    gpu = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode() if cupy else "a GPU"
    parts = [
        "the EMULATOR, which says nothing of a GPU's speed" if emulated else gpu,
        f"{len(os.sched_getaffinity(0))} cores",
        f"{info.platform.upper()} {'.'.join(map(str, info.version))}",
        *(f"{library.__name__} {library.__version__}" for library in (cupy, torch) if library),
    ]
    return ", ".join(parts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"), help="for the JSON and plot")
    parser.add_argument("--only", default="", help="a pattern that names must match, such as 'pinned.*128'")
    arguments = parser.parse_args()
    cases = [case for case in all_cases() if re.search(arguments.only, case.name)]
    arena = Arena(max([MIB, *(case.span for case in cases)]))
    machine = describe_machine(arena.raw.driver.emulated)
    print(machine)

    calls = overheads.measure(arena)
    for name, cost in calls.items():
        print(f"{name:56} {cost.seconds * 1e6:.2f} us  {cost.peer_name} {cost.peer_seconds * 1e6:.2f} us")
    speeds = batches.measure(arena.raw, arguments.only)
    for name, speed in speeds.items():
        times = (f"{time * 1e6:.1f} us, {speed.nbytes / time / 1e9:.3g} GB/s" for time in speed.times)
        print(f"{name:76} {speed.ratio:.2f}", *times, sep="  ")
    results = {}
    for case in cases:
        copy = arena.memkind(case)
        if not arena.is_right(case, copy):
            raise SystemExit(f"wrong bytes in: {case.name}")
        subjects = {"memkind": copy, **arena.peers(case)}
        if case.size < 128 * MIB:
            subjects["no kernels"] = arena.memkind(case, kernels=False)
        results[case] = side_by_side(subjects)
        rates = (f"{subject} {case.nbytes / time / 1e9:.3g}" for subject, time in results[case].items())
        print(f"{case.name:44} GB/s:", *rates, sep="  ", flush=True)

    verdicts = list(judge(results, calls, speeds))
    for verdict in verdicts:
        print(f"{'MISSED' if verdict.misses else 'met':6} {verdict.target}; worst {verdict.ratio:.2f}")
        for name, ratio in verdict.misses.items():
            print(f"         {ratio:.2f} {name}")
    report = {
        "machine": machine,
        "calls": {name: asdict(cost) for name, cost in calls.items()},
        "batches": {name: asdict(speed) for name, speed in speeds.items()},
        "cases": [{**asdict(case), "seconds": seconds} for case, seconds in results.items()],
        "targets": [asdict(verdict) for verdict in verdicts],
    }
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "results.json").write_text(json.dumps(report, indent=1))
    if results:
        draw(results, machine, arguments.out / "throughput.png")
    return any(verdict.misses for verdict in verdicts)


if __name__ == "__main__":
    raise SystemExit(main())
