"""The endless, seeded stream of cases that `memkind fuzz` tries.

It holds no stored answers: the records of faults only label what it finds, and steer the search away from
crashes that it has already seen. benchmarks/fuzz_power.py measures how soon it finds known faults.
"""

import collections
import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

import hypothesis
from hypothesis import strategies as st

from memkind._driver import Memory
from memkind.fuzz import strategies
from memkind.fuzz.cases import (
    ITEM_BYTES,
    STREAM_HANDLES,
    UPDATES,
    Case,
    Copy,
    Form,
    Mode,
    Variant,
    in_form,
    reach,
)
from memkind.fuzz.cases.calls import function_for
from memkind.fuzz.cases.runtime import Runtime
from memkind.fuzz.cases.shrink import with_side

Drawn = TypeVar("Drawn", bound=Case)

_BATCH_CASES = 50
_BYTES_A_TURN, _FREE_TURNS = 2**19, 4
_CAPTURABLE_MEMORIES = (Memory.PINNED, Memory.MANAGED, Memory.DEVICE)
_EXTRA_VARIANTS = [
    frozenset(filter(None, pair))
    for pair in itertools.product(
        [None, Variant.SET_PARAMS, None, Variant.EXEC_SET_PARAMS, Variant.GRAPH_UPDATE], [None, *ITEM_BYTES]
    )
]


@st.composite
def _unusual_copies(draw: st.DrawFn, runtime: Runtime, modes: list[Mode]) -> Copy:
    """On a special stream handle, with peer access enabled, with a negative pitch, or in unmapped memory."""
    every = runtime.memories
    case = draw(strategies.copies(dst=every, src=every, gpus=runtime.gpus, modes=modes))
    side = case.operands[index := draw(st.integers(0, 1))]
    choices = [replace(case, mode=Mode.STREAM, variants=case.variants | {one}) for one in STREAM_HANDLES]
    if case.moves_bytes and runtime.platform == "hip":  # on CUDA a stray access ends the context
        if len(case.gpus) > 1:
            choices += [replace(case, variants=case.variants | {Variant.PEER_ACCESS})] * 6
        if case.ndim > 1:
            strides = (*(-stride for stride in side.strides[:-1]), 1)
            offset = side.offset - reach(case.shape, strides, 1).start
            choices += [with_side(case, index, replace(side, offset=offset, strides=strides))] * 2
        if Memory.VMM in every:
            choices += [with_side(case, index, replace(side, memory=Memory.VMM, unmapped=True))]
    return draw(st.sampled_from(choices))


def _themes(runtime: Runtime, seed: int) -> list[tuple[int, Iterator[Case]]]:
    """Each theme, with its number of cases in a round. Narrow ones reach faults that need coincidences."""
    every, gpus = runtime.memories, runtime.gpus
    capturable = [memory for memory in every if memory in _CAPTURABLE_MEMORIES]
    common = [Memory.PAGEABLE, *capturable]
    captured, any_mode = [Mode.CAPTURE], list(Mode)
    invalid = functools.partial(
        strategies.invalid_copies, memories=every, gpus=gpus, emulated=runtime.emulated
    )
    anywhere = functools.partial(strategies.copies, dst=every, src=every, gpus=gpus)
    ordinary = functools.partial(strategies.copies, dst=common, src=common, gpus=1)
    large = functools.partial(strategies.large_copies, memories=every, gpus=gpus)
    unusual = functools.partial(_unusual_copies, runtime)
    themes: list[tuple[int, st.SearchStrategy[Case]]] = [
        (6, anywhere()),
        (2, ordinary()),
        (2, anywhere(modes=captured)),
        (3, strategies.copies(dst=capturable, src=capturable, gpus=1, modes=captured)),
        (3, invalid()),
        (1, strategies.extreme_copies(memories=every, gpus=gpus)),
        (1, strategies.sequences(memories=every, gpus=gpus)),
        (1, anywhere(modes=any_mode, plain=False)),
        (2, strategies.strided_copies(dst=every, src=every, gpus=gpus, modes=any_mode)),
        (2, large(modes=any_mode)),
        (2, unusual(modes=any_mode)),
    ]
    streams = [(share, _draw(theme, f"{seed}/{index}")) for index, (share, theme) in enumerate(themes)]
    if runtime.platform == "hip":
        others = [(5, anywhere), (4, ordinary), (2, invalid), (1, large), (1, unusual)]
        for index, (share, copies) in enumerate(others, len(themes)):
            plain = _draw(copies(modes=any_mode), f"{seed}/{index}")
            streams.append((share, _in_other_forms(plain, runtime)))
    return streams


def _in_other_forms(copies: Iterator[Copy], runtime: Runtime) -> Iterator[Copy]:
    """Gives each copy to the function that has had the fewest, so that none waits for its luck."""
    turns: collections.Counter[tuple[str, Mode, Form, int]] = collections.Counter()
    for copy, extras in zip(copies, itertools.cycle(_EXTRA_VARIANTS)):
        calls = {
            (function, case.mode, case.form, case.ndim): case
            for case in _forms_of(copy, extras)
            if (function := function_for(case)) and function not in runtime.missing_calls
        }
        if calls:
            turns[call := min(calls, key=turns.__getitem__)] += 1
            yield calls[call]


def _forms_of(copy: Copy, extras: frozenset[Variant]) -> Iterator[Copy]:
    """A memset's rows are cut to whole items."""
    if copy.mode is not Mode.CAPTURE:
        extras -= UPDATES
    for form in (form for form in Form if form is not Form.PLAIN):
        reuses = {Variant.SOURCE_REUSED} if form is Form.BATCH and extras else set()
        case = in_form(copy, form, extras | reuses)
        if (excess := case.shape[-1] % len(case.item)) and case.shape[-1] > excess:
            case = replace(case, shape=(*case.shape[:-1], case.shape[-1] - excess))
        yield case


def _draw_batch(strategy: st.SearchStrategy[Drawn], seed: str) -> list[Drawn]:
    batch: list[Drawn] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=_BATCH_CASES,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def collect(case: Drawn) -> None:
        batch.append(case)

    collect()
    return batch[1:]  # the first is always the simplest case


def _draw(strategy: st.SearchStrategy[Drawn], seed: str) -> Iterator[Drawn]:
    """The larger a copy, the longer it must wait for its turn, since it takes as long as thousands."""
    batches = (_draw_batch(strategy, f"{seed}/{batch}") for batch in itertools.count())
    last_turns: collections.Counter[int] = collections.Counter()
    for turn, case in enumerate(itertools.chain.from_iterable(batches)):
        wait = round(math.prod(case.shape) / _BYTES_A_TURN) if isinstance(case, Copy) else 0
        if wait <= _FREE_TURNS or turn - last_turns[wait] >= wait:
            last_turns[wait] = turn
            yield case


def generate(runtime: Runtime, seed: int) -> Iterator[Case]:
    turns = [turn for share, cases in _themes(runtime, seed) for turn in [cases] * share]
    return map(next, itertools.cycle(turns))
