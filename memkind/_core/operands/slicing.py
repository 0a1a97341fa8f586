"""NumPy's basic indexing and transposition, on a shape and strides alone."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

Numbers = Sequence[int]


def c_strides(shape: Numbers, itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def select(shape: Numbers, strides: Numbers, index: object) -> tuple[int, list[int], list[int]]:
    """The offset, shape and strides of `array[index]`."""
    offset, lengths, steps = 0, [], []
    axes = enumerate(zip(shape, strides, strict=True))
    for part in _spell_out(index if isinstance(index, tuple) else (index,), len(shape)):
        if part is None:
            lengths.append(1)
            steps.append(0)
            continue
        axis, (length, stride) = next(axes)
        if isinstance(part, slice):
            kept = range(length)[part]
            offset += kept.start * stride if kept else 0
            lengths.append(len(kept))
            steps.append(kept.step * stride if len(kept) > 1 else stride)
        else:
            offset += _position(part, axis, length) * stride
    return offset, lengths, steps


def _spell_out(parts: tuple[object, ...], ndim: int) -> tuple[object, ...]:
    """Puts whole slices in the place of the ellipsis, or else at the end."""
    ellipses = [place for place, part in enumerate(parts) if part is ...]
    used = sum(part is not None and part is not ... for part in parts)
    if len(ellipses) > 1:
        raise IndexError("an index can have only one ellipsis")
    if used > ndim:
        raise IndexError(f"the view has {ndim} axes, but {used} are indexed")
    place = ellipses[0] if ellipses else len(parts)
    return (*parts[:place], *[slice(None)] * (ndim - used), *parts[place + 1 :])


def _position(part: Any, axis: int, length: int) -> int:
    if isinstance(part, bool) or getattr(part, "ndim", 0) > 0 or not hasattr(part, "__index__"):
        raise IndexError(
            f"a {type(part).__name__} cannot index a view; use integers, slices, ... and None, or "
            "memkind.copy_blocks for a list of indices"
        )
    position = operator.index(part)
    if not -length <= position < length:
        raise IndexError(f"index {position} is out of range for axis {axis}, of length {length}")
    return position % length


def order_of(ndim: int, axes: tuple[Any, ...]) -> list[int]:
    """The arguments of `transpose`, as a permutation."""
    if not axes or (len(axes) == 1 and axes[0] is None):
        return list(reversed(range(ndim)))
    listed = axes[0] if isinstance(axes[0], Sequence) and len(axes) == 1 else axes
    given = list(map(operator.index, itertools.islice(listed, ndim + 1)))  # a lazy one may have no end
    order = [axis + ndim if axis < 0 else axis for axis in given]
    if sorted(order) != list(range(ndim)):
        raise ValueError(f"axes={given} is no permutation of the view's {ndim} axes")
    return order
