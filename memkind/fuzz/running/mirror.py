"""An allocation beside NumPy's idea of what it should hold."""

import math
import mmap

import numpy as np

from memkind._driver import Block
from memkind._driver.memory import Bytes, fresh_pages
from memkind.fuzz.cases import Copy, Operand

# Source bytes are below MARK and the destination's are not, so every byte that was written shows.
MARK = 128
SPARSE_BYTES = 2**26  # larger allocations are touched only where the copy goes
_ROOMY_BYTES, _FEW_ROWS = 2**21, 256  # and so are these, if the copy has few rows
_GUARD_BYTES = 4 * mmap.PAGESIZE
_PICTURE_COLUMNS = 16
_PICTURE_MARGIN = 3
_PICTURE_BYTES = 2**20  # after the first wrong one, that are searched for more

# The first bytes count up, so that in a small case a value tells where it came from.
_NOISE = np.random.default_rng(0).integers(0, MARK, 1_000_003, np.uint8)
_NOISE[:MARK] = np.arange(MARK)


def windows(case: Copy, side: Operand) -> list[range]:
    """What is compared: the whole allocation or, of a huge one, the surroundings of every row."""
    is_simple = case.plain and math.prod(case.shape[:-1]) <= _FEW_ROWS
    if side.nbytes < (_ROOMY_BYTES if is_simple else SPARSE_BYTES):
        return [range(side.nbytes)]
    rows = (side.offset + int(np.dot(index, side.strides[:-1])) for index in np.ndindex(case.shape[:-1]))
    merged = [range(_GUARD_BYTES)]
    for row in sorted(rows):
        start, stop = row - _GUARD_BYTES, min(row + case.shape[-1] + _GUARD_BYTES, side.nbytes)
        merged.append(range(merged.pop().start if start <= merged[-1].stop else start, stop))
    return merged


class Mirror:
    """Fills a block with known bytes, and keeps in `model` what it is expected to hold."""

    def __init__(self, block: Block, watched: list[range], is_source: bool) -> None:
        self.block = block
        self._watched = watched
        self._mark = np.uint8(0 if is_source else MARK)
        self.model = fresh_pages(block.nbytes)
        self.fill()

    def fill(self) -> None:
        used = 0
        for window in self._watched:
            noise = _NOISE[used : used + len(window)]
            data = (noise if noise.size == len(window) else np.resize(noise, len(window))) | self._mark
            self.model[window.start : window.stop] = data
            self.block.write(data, window.start)
            used += len(window)

    def view(self, case: Copy, side: Operand) -> Bytes:
        """An operand within the model, with a last axis for the bytes of an item."""
        return np.ndarray((*case.shape, case.itemsize), np.uint8, self.model, side.offset, (*side.strides, 1))

    def expected(self) -> Bytes:
        return np.concatenate([self.model[window.start : window.stop] for window in self._watched])

    def actual(self) -> Bytes:
        return np.concatenate([self.block.read(window.start, len(window)) for window in self._watched])

    def is_right(self) -> bool:
        return np.array_equal(self.actual(), self.expected())

    def picture(self, actual: Bytes) -> str:
        """The first wrong bytes and their neighbours. A dot is a destination byte that was left alone."""
        expected = self.expected()
        differs = actual != expected
        first = int(differs.argmax())
        wrong = first + np.flatnonzero(differs[first : first + _PICTURE_BYTES])[:_PICTURE_COLUMNS]
        near = np.unique(wrong[:, None] + np.arange(-_PICTURE_MARGIN, _PICTURE_MARGIN + 1))
        shown = near[(near >= 0) & (near < actual.size)][:_PICTURE_COLUMNS]
        rows = {
            "offset": [str(self._offset_of(int(place))) for place in shown],
            "expected": [str(value) if value < MARK else "." for value in expected[shown]],
            "found": [str(value) if value < MARK else "." for value in actual[shown]],
            "": ["^" if is_wrong else "" for is_wrong in differs[shown]],
        }
        widths = [max(map(len, column)) + 1 for column in zip(*rows.values(), strict=True)]
        lines = (f"{name:9}{''.join(map(str.rjust, cells, widths))}" for name, cells in rows.items())
        return "\n".join(line.rstrip() for line in lines)

    def _offset_of(self, place: int) -> int:
        """In the block, of a place among the watched bytes."""
        for window in self._watched:
            if place < len(window):
                break
            place -= len(window)
        return window.start + place
