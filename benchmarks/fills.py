"""Checks memkind.fill, and times it beside PyTorch's fill_ on a GPU. Exits with 1 if it is the slower."""

import argparse
import functools
import re
from collections.abc import Callable
from typing import Any

from cases import MIB
from run import describe_machine
from subjects import Copy, torch
from timing import side_by_side

import memkind

SIZES = (MIB, 16 * MIB, 128 * MIB)
ROUNDS = 15
IN_A_ROW = 20
LEAST_RATIO = 0.95  # the target is 1, less an allowance for noise

# name: (the dtype, a view with about half of a flat tensor's items)
LAYOUTS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "dense, 1 B items": ("uint8", lambda flat: flat[: len(flat) // 2]),
    "dense, 4 B items": ("float32", lambda flat: flat[: len(flat) // 2]),
    "dense, unaligned": ("float16", lambda flat: flat[1 : len(flat) // 2 - 2]),
    "1 KiB rows": ("float32", lambda flat: flat.view(-1, 512)[:, :256]),
    "1 KiB rows, unaligned": ("float32", lambda flat: flat.view(-1, 512)[:, 1:257]),
    "64 B rows": ("float16", lambda flat: flat.view(-1, 64)[:, :32]),
    "every other 1 B item": ("uint8", lambda flat: flat[::2]),
    "every other 8 B item": ("float64", lambda flat: flat[::2]),
    "a permuted box": ("float32", lambda flat: flat.view(-1, 64, 128)[:, 1:, :65].permute(2, 0, 1)),
}


def is_right(flat: Any, take: Callable[[Any], Any]) -> bool:
    expected = flat.zero_().clone()
    take(expected).fill_(7)
    memkind.fill(take(flat), 7)
    return bool(torch.equal(flat, expected))


def waiting(call: Copy, count: int) -> Copy:
    wait = torch.cuda.current_stream().synchronize

    def calls_and_wait() -> None:
        for _ in range(count):
            call()
        wait()

    return calls_and_wait


def replayed(call: Copy) -> Copy:
    """A graph leaves out the host's share."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(IN_A_ROW):
            call()
    return waiting(graph.replay, 1)


def measure(tensor: Any) -> dict[str, tuple[float, float]]:
    """The seconds of one fill by memkind and by PyTorch, for each way to call them."""
    ours, theirs = functools.partial(memkind.fill, tensor, 7), functools.partial(tensor.fill_, 7)
    queued = functools.partial(ours, blocking=False)
    ways = {
        "in a graph": (IN_A_ROW, replayed(queued), replayed(theirs)),
        "blocking": (1, ours, waiting(theirs, 1)),
        "queued": (IN_A_ROW, waiting(queued, IN_A_ROW), waiting(theirs, IN_A_ROW)),
    }
    found = {}
    for way, (count, own, peer) in ways.items():
        seconds = side_by_side({"memkind": own, "PyTorch": peer}, ROUNDS, memkind.synchronize)
        found[way] = seconds["memkind"] / count, seconds["PyTorch"] / count
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern that names must match, such as 'rows.*128'")
    pattern = parser.parse_args().only
    if not torch:
        raise SystemExit("this benchmark needs PyTorch and a GPU")
    print(describe_machine(emulated=False))
    print("memkind's speed as a multiple of PyTorch's, and then the microseconds of each")
    ratios = []
    for layout, (dtype, take) in LAYOUTS.items():
        for size in SIZES:
            if not re.search(pattern, name := f"{layout}, {size // MIB} MiB"):
                continue
            flat = torch.empty(2 * size, dtype=torch.uint8, device="cuda").view(getattr(torch, dtype))
            if not is_right(flat, take):
                raise SystemExit(f"wrong bytes in: {name}")
            print(f"{name:32}", end="")
            for way, (own, peer) in measure(take(flat)).items():
                ratios.append(peer / own)
                print(f"  {way} {peer / own:.2f} ({own * 1e6:5.1f}, {peer * 1e6:5.1f})", end="")
            print(flush=True)
    return any(ratio < LEAST_RATIO for ratio in ratios)


if __name__ == "__main__":
    raise SystemExit(main())
