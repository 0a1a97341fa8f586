"""Compares element types, and finds the bytes that a structured one leaves out."""

from collections.abc import Iterator
from typing import Any

import numpy as np


def same_dtype(first: np.dtype[Any] | str | None, second: np.dtype[Any] | str | None) -> bool:
    """None matches anything. A type that NumPy lacks is known by its name alone."""
    if first is None or second is None:
        return True
    if isinstance(first, str) or isinstance(second, str):
        return str(first) == str(second)
    return first == second


def covered_ranges(dtype: np.dtype[Any]) -> list[tuple[int, int]] | None:
    """(offset, length) of the bytes in an item that belong to a field, or None if all do.

    The others may be hidden fields of the array that this is a view of, so they must not be written.
    """
    ranges: list[tuple[int, int]] = []
    for start, end in sorted(_leaves(dtype, 0)):
        if ranges and start <= ranges[-1][1]:
            ranges[-1] = (ranges[-1][0], max(end, ranges[-1][1]))
        elif start < end:
            ranges.append((start, end))
    return None if ranges == [(0, dtype.itemsize)] else [(start, end - start) for start, end in ranges]


def _leaves(dtype: np.dtype[Any], offset: int) -> Iterator[tuple[int, int]]:
    if dtype.fields is not None:
        for field in dtype.fields.values():
            yield from _leaves(field[0], offset + field[1])
    elif dtype.base.names is not None and dtype.itemsize:  # a subarray of structures
        for start in range(offset, offset + dtype.itemsize, dtype.base.itemsize):
            yield from _leaves(dtype.base, start)
    else:
        yield offset, offset + dtype.itemsize
