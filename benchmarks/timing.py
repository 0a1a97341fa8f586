"""Times subjects side by side."""

from collections.abc import Callable, Mapping
from statistics import median
from time import perf_counter, sleep

ROUNDS = 5
ROUND_SECONDS = 0.004
PAUSE_SECONDS = 0.003  # for the last subject's threads to stop spinning
SUBJECT_SECONDS = 0.25  # a slower subject sits out the remaining rounds


def side_by_side(
    subjects: Mapping[str, Callable[[], object]],
    rounds: int = ROUNDS,
    settle: Callable[[], object] = lambda: None,
) -> dict[str, float]:
    """Median seconds a call. Subjects take turns, so that drift hits all alike; `settle` ends each turn."""
    samples: dict[str, list[float]] = {name: [] for name in subjects}
    repeats = {}
    for name, subject in subjects.items():
        first = _time(subject, 1, settle)
        if first > SUBJECT_SECONDS * 4:  # too slow for warming up to matter
            samples[name].append(first)
        else:
            repeats[name] = 1 if first > SUBJECT_SECONDS / 10 else _repeats(subject, settle)
    for _ in range(rounds):
        for name, count in repeats.items():
            if sum(samples[name]) * count < SUBJECT_SECONDS:
                sleep(PAUSE_SECONDS)
                if count > 1:  # so that no subject inherits another's cache
                    _time(subjects[name], 1, settle)
                samples[name].append(_time(subjects[name], count, settle))
    return {name: median(times) for name, times in samples.items()}


def _repeats(subject: Callable[[], object], settle: Callable[[], object]) -> int:
    return max(1, int(ROUND_SECONDS / _time(subject, 1, settle)))


def _time(subject: Callable[[], object], count: int, settle: Callable[[], object]) -> float:
    start = perf_counter()
    for _ in range(count):
        subject()
    seconds = perf_counter() - start
    settle()
    return seconds / count
