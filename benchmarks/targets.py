"""The speed targets, each a ratio against a peer in the same run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from batches import Speed
from cases import MIB, Case
from overheads import Cost

Seconds = dict[str, float]
PEERS = ("memcpy2D", "CuPy", "PyTorch")
AS_FAST = 0.95  # two timings of one route differ by about this much


@dataclass(frozen=True)
class Verdict:
    """`ratio` is the worst over the target's cases. `misses` names those that fall short."""

    target: str
    ratio: float
    case: str
    misses: dict[str, float]


def _at_least(target: str, least: float, ratios: dict[str, float]) -> Iterator[Verdict]:
    if ratios:
        worst = min(ratios, key=ratios.__getitem__)
        misses = {name: ratio for name, ratio in ratios.items() if ratio < least}
        yield Verdict(f"{target}: at least {least}", ratios[worst], worst, misses)


def best_peer(seconds: Seconds, among: tuple[str, ...]) -> float:
    return min(seconds[name] for name in among if name in seconds)


def judge(
    results: dict[Case, Seconds], calls: dict[str, Cost], speeds: dict[str, Speed]
) -> Iterator[Verdict]:
    large = {
        case: times for case, times in results.items() if case.size == 128 * MIB and times.keys() & PEERS
    }
    own_rate = {case: case.nbytes / times["memkind"] for case, times in large.items()}
    dense = {(case.host, case.direction): case for case in large if case.layout == "dense"}

    def over_peers(applies: Callable[[Case], bool], peers: tuple[str, ...] = PEERS) -> dict[str, float]:
        return {
            case.name: best_peer(times, peers) / times["memkind"]
            for case, times in large.items()
            if applies(case) and times.keys() & peers
        }

    def over_dense(applies: Callable[[Case], bool], host: str, subject: str) -> dict[str, float]:
        return {
            case.name: own_rate[case] * large[flat][subject] / flat.nbytes
            for case in large
            if applies(case) and (flat := dense.get((host, case.direction)))
        }

    def on(host: str, also: Callable[[Case], bool] = lambda _: True) -> Callable[[Case], bool]:
        return lambda case: case.host == host and also(case)

    for target, least, ratios in [
        ("device, over PyTorch and CuPy", 0.95, over_peers(on("device"), ("CuPy", "PyTorch"))),
        (
            "device, permuted items of 4 and 8 B, over the flat copy",
            0.85,
            over_dense(on("device", lambda c: c.is_permuted and c.itemsize >= 4), "device", "memcpy2D"),
        ),
        (
            "device, permuted items of 1 and 2 B, over the flat copy",
            0.5,
            over_dense(on("device", lambda c: c.is_permuted and c.itemsize < 4), "device", "memcpy2D"),
        ),
        ("pinned, over the best peer", 0.9, over_peers(on("pinned"))),
        (
            "pinned, 8 B rows, over the best peer",
            2,
            over_peers(on("pinned", lambda c: c.layout == "8 B rows")),
        ),
        (
            "1 B rows across the link, over the best peer",
            4,
            over_peers(lambda c: c.host != "device" and c.layout == "1 B rows"),
        ),
        ("pageable, over the best peer", 3, over_peers(on("pageable"))),
        (
            "pageable, permuted, over memkind's dense rate",
            0.8,
            over_dense(on("pageable", lambda c: c.is_permuted), "pageable", "memkind"),
        ),
        (
            "pageable, rows of 64 B and up, over the flat pinned rate",
            0.6,
            over_dense(on("pageable", lambda c: c.is_pitched and c.width >= 64), "pinned", "memcpy2D"),
        ),
    ]:
        yield from _at_least(f"128 MiB, {target}", least, ratios)
    yield from _at_least(
        "any case across the link, over memcpy2D or packing",
        0.9,
        {
            case.name: best_peer(times, ("memcpy2D", "pack")) / times["memkind"]
            for case, times in results.items()
            if case.host != "device"
        },
    )
    yield from _at_least(
        "up to 16 MiB, over memkind without kernels",
        AS_FAST,
        {
            c.name: times["no kernels"] / times["memkind"]
            for c, times in results.items()
            if "no kernels" in times
        },
    )
    for name, cost in calls.items():
        ratio = cost.seconds / cost.peer_seconds
        misses = {name: ratio} if ratio > cost.most else {}
        yield Verdict(f"{name}, time over {cost.peer_name}: at most {cost.most}", ratio, name, misses)
    for name, speed in speeds.items():
        if speed.least is not None:
            yield from _at_least(name, speed.least, {name: speed.ratio})
