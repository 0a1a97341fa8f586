"""Times subjects side by side."""

from collections.abc import Callable, Mapping
from statistics import median
from time import perf_counter, process_time, sleep

ROUNDS = 5
ROUND_SECONDS = 0.004
PAUSE_SECONDS, MOST_PAUSES = 0.003, 20
SUBJECT_SECONDS = 0.25  # a slower subject sits out the remaining rounds


def side_by_side(
    subjects: Mapping[str, Callable[[], object]],
    rounds: int = ROUNDS,
    settle: Callable[[], object] = lambda: None,
    begin: Callable[[str], object] = lambda name: None,
    finish: Callable[[], object] = lambda: None,
) -> dict[str, float]:
    """Median seconds a call. Subjects take turns, so that drift hits all alike.

    A turn is `begin`, the calls, `finish` and `settle`. The calls and `finish` are timed.
    """

    def time(name: str, count: int) -> float:
        subject, start = subjects[name], perf_counter()
        for _ in range(count):
            subject()
        finish()
        seconds = perf_counter() - start
        settle()
        return seconds / count

    samples: dict[str, list[float]] = {name: [] for name in subjects}
    repeats, short = {}, set()
    for name in subjects:
        begin(name)
        _wait_for_quiet()
        first = time(name, 1)
        if first > SUBJECT_SECONDS * 4:  # too slow for warming up to matter
            samples[name].append(first)
        elif first > SUBJECT_SECONDS / 10:
            repeats[name] = 1
        else:
            repeats[name] = max(1, int(ROUND_SECONDS / time(name, 1)))
            short.add(name)
    for _ in range(rounds):
        for name, count in repeats.items():
            if sum(samples[name]) * count < SUBJECT_SECONDS:
                begin(name)
                _wait_for_quiet()
                if name in short:  # so that no subject inherits another's cache
                    time(name, 1)
                samples[name].append(time(name, count))
    return {name: median(times) for name, times in samples.items()}


def _wait_for_quiet() -> None:
    """Until the last subject's threads stop spinning. PyTorch's go on for many milliseconds."""
    for _ in range(MOST_PAUSES):
        before = process_time()
        sleep(PAUSE_SECONDS)
        if process_time() - before < PAUSE_SECONDS:
            return
