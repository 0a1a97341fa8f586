"""Makes a failing case smaller.

Hypothesis's shrinker does not serve here: a replayed case has no choice sequence, and its hundreds of
attempts are too many when each crash costs a new process.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from memkind.fuzz.cases import Case, Copy, Flaw, Mode, Operand, Sequence, Variant, dense_strides, reach
from memkind.fuzz.cases.traits import plainer_forms, plainer_memories, traits

_ROUND_NUMBERS = (2, 4, 8, 64, 4096, 2**20 + 1)


def shrink(case: Case, still_fails: Callable[[Case], bool]) -> Case:
    """One leap, and then small steps until none is left. No case is tried twice."""
    tried = {case}

    def first_failing(candidates: Iterable[Case]) -> Case | None:
        for candidate in candidates:
            if candidate not in tried:
                tried.add(candidate)
                if still_fails(candidate):
                    return candidate
        return None

    if isinstance(case, Sequence):
        case = first_failing(case.copies()) or case
    if isinstance(case, Copy):
        case = first_failing(replace(case, form=form) for form in plainer_forms(case.form)) or case
    if isinstance(case, Copy):
        case = first_failing(_leaps(case)) or case
    while simpler := first_failing(_steps(case)):
        case = simpler
    return case


def _leaps(case: Copy) -> list[Copy]:
    """Every mix of bold simplifications, plainest first: a pass is cheap, but a failure may be a crash."""
    layouts = [case]
    while layouts[0].ndim > 1:
        layouts.insert(0, _flatter(layouts[0]))
    layouts = [_tiny(layout, length) for length in (1, 2) for layout in layouts] + layouts
    destinations, sources = ([*plainer_memories(side.memory), side.memory] for side in case.operands)
    leaps = []
    for layout, dst, src in itertools.product(layouts, destinations, sources):
        leap = with_side(layout, 0, replace(layout.dst, memory=dst))
        leap = with_side(leap, 1, replace(leap.src, memory=src))
        leaps += [replace(_on_first_gpu(leap), mode=Mode.BLOCKING, variants=frozenset())]
        leaps += [replace(_on_first_gpu(leap), variants=frozenset()), _on_first_gpu(leap), leap]
    leaps.sort(key=lambda leap: len(traits(leap)))
    return list(itertools.takewhile(lambda leap: leap != case, _keeping_flaw(case, leaps)))


def _steps(case: Case) -> Iterator[Case]:
    if isinstance(case, Sequence):
        return _simpler_sequences(case)
    return _keeping_flaw(case, itertools.chain(_plainer_copies(case), _smaller_copies(case)))


def _keeping_flaw(case: Copy, candidates: Iterable[Copy]) -> Iterator[Copy]:
    return (candidate for candidate in candidates if candidate.flaw in (case.flaw, None))


def _simpler_sequences(case: Sequence) -> Iterator[Case]:
    steps = case.steps
    for count in range(1, len(steps)):
        yield Sequence(steps[:count])
    for index in range(len(steps)):
        yield Sequence(steps[:index] + steps[index + 1 :])
    yield Sequence(tuple(replace(step, device=0) for step in steps))
    for index, step in enumerate(steps):
        plainer = [replace(step, memory=memory) for memory in plainer_memories(step.memory)]
        for simpler in (*plainer, *(replace(step, offset=offset) for offset in _below(step.offset, 0))):
            yield Sequence((*steps[:index], simpler, *steps[index + 1 :]))


def _below(value: int, least: int) -> list[int]:
    """Smaller numbers to try, the boldest first."""
    guesses = {least, least + 1, *_ROUND_NUMBERS, (least + value) // 2, value - (value - least + 7) // 8}
    return sorted(guess for guess in guesses if least <= guess < value)


def with_side(case: Copy, index: int, side: Operand) -> Copy:
    """`case` with another destination (index 0) or source (index 1)."""
    dst, src = (side, case.src) if index == 0 else (case.dst, side)
    if case.shared:
        nbytes = max(side.nbytes, case.span(dst).stop, case.span(src).stop)
        dst, src = (replace(one, memory=side.memory, device=side.device, nbytes=nbytes) for one in (dst, src))
    return replace(case, dst=dst, src=src)


def _plainer_copies(case: Copy) -> Iterator[Copy]:
    """The same layout in simpler circumstances."""
    yield _on_first_gpu(case)
    yield from (replace(case, form=form) for form in plainer_forms(case.form))
    yield from (
        replace(case, mode=mode) for mode in itertools.takewhile(lambda mode: mode != case.mode, Mode)
    )
    yield replace(case, shared=False)
    if case.empty:
        yield _tiny(replace(case, shape=(1,) * case.ndim), 1)
    if case.flaw in (Flaw.NARROW_PITCH, Flaw.NEGATIVE_PITCH, Flaw.OVERRUN):
        yield _tiny(case, max(case.shape, default=1))
    if case.strided and not case.shared:
        line = _tiny(case, 2)
        sides = (replace(side, strides=(1,)) for side in line.operands)
        yield replace(
            line, dst=next(sides), src=next(sides), shape=(line.dst.nbytes,), itemsize=1, strided=False
        )
    for variant in Variant:
        yield replace(case, variants=case.variants - {variant})
    yield replace(case, device=0)
    for index, side in enumerate(case.operands):
        for memory in plainer_memories(side.memory):
            yield with_side(case, index, replace(side, memory=memory))
        yield with_side(case, index, replace(side, device=0))
        yield with_side(case, index, replace(side, null=False, unmapped=False))


def _on_first_gpu(case: Copy) -> Copy:
    return replace(case, device=0, dst=replace(case.dst, device=0), src=replace(case.src, device=0))


def _flatter(case: Copy, axis: int = 0) -> Copy:
    layouts = case.shape, case.dst.strides, case.src.strides
    flatter = _reshaped(case, *(layout[:axis] + layout[axis + 1 :] for layout in layouts))
    return replace(flatter, variants=case.variants - {Variant.POSITION, Variant.XSIZE})


def _tiny(case: Copy, length: int) -> Copy:
    """Every axis at most `length` long, tightly packed, with no offset and no guard zone."""
    shape = tuple(min(length, old) for old in case.shape)
    strides = dense_strides(shape, case.itemsize)
    nbytes = max(1, len(reach(shape, strides, case.itemsize)))
    dst, src = (replace(side, nbytes=nbytes, offset=0, strides=strides) for side in case.operands)
    return replace(case, dst=dst, src=src, shape=shape)


def _smaller_copies(case: Copy) -> Iterator[Copy]:
    strides = case.dst.strides, case.src.strides
    for axis in range(case.ndim if case.strided and case.ndim > 1 else case.ndim - 1):
        yield _flatter(case, axis)
    for axis, length in enumerate(case.shape):
        for shorter in _below(length, 1):
            yield _reshaped(case, (*case.shape[:axis], shorter, *case.shape[axis + 1 :]), *strides)
    for index, side in enumerate(case.operands):
        for tighter in _tighter_strides(case, side):
            pair = (tighter, strides[1]) if index == 0 else (strides[0], tighter)
            yield _reshaped(case, case.shape, *pair)
        span = case.span(side)
        for before in _below(span.start, 0):
            cut = span.start - before
            yield with_side(
                case, index, replace(side, offset=side.offset - cut, nbytes=max(1, side.nbytes - cut))
            )
        for after in _below(side.nbytes - span.stop, 0):
            yield with_side(case, index, replace(side, nbytes=max(1, span.stop + after)))
        for excess in _below(span.stop - side.nbytes, 1):
            yield with_side(case, index, replace(side, nbytes=span.stop - excess))


def _tighter_strides(case: Copy, side: Operand) -> Iterator[tuple[int, ...]]:
    if case.strided:
        yield dense_strides(case.shape, case.itemsize)
    elif case.ndim > 1:
        width, height, _ = (max(length, 1) for length in case.extent)
        pitch, slice_pitch = case.pitches(side)
        rows, sign = slice_pitch // pitch, 1 if pitch > 0 else -1
        for smaller in _below(abs(pitch), width if abs(pitch) >= width else 1):
            yield (sign * smaller * rows, sign * smaller, 1)[-case.ndim :]
        for fewer in _below(rows, height):
            yield (pitch * fewer, pitch, 1)[-case.ndim :]


def _reshaped(case: Copy, shape: tuple[int, ...], *strides: tuple[int, ...]) -> Copy:
    """Another layout between the same guard zones."""
    sides = []
    for side, layout in zip(case.operands, strides, strict=True):
        old, new = case.span(side), reach(shape, layout, case.itemsize)
        nbytes = max(1, side.nbytes - len(old) + len(new))
        sides.append(replace(side, nbytes=nbytes, offset=old.start - new.start, strides=layout))
    return with_side(replace(case, shape=shape, dst=sides[0], src=sides[1]), 0, sides[0])
