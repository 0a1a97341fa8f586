"""Pairs a block of any memory with a NumPy array of what it should hold."""

import numpy as np

import memkind

_noise = np.random.default_rng(0)


class Mirror:
    def __init__(self, block):
        self.block = block
        self.address = block.address
        self.expected = _noise.integers(0, 256, block.nbytes, dtype=np.uint8)
        block.write(self.expected)

    def view(self, part):
        """The block's counterpart of `part`, a view of `expected`."""
        offset = part.ctypes.data - self.expected.ctypes.data
        return memkind.View(self.address + offset, part.shape, part.strides, part.itemsize)

    def tile(self, rows, width, pitch, offset=0):
        return np.ndarray((rows, width), np.uint8, self.expected, offset, (pitch, 1))

    def is_right(self):
        return np.array_equal(self.block.read(), self.expected)


def copy_both(dst, dst_part, src, src_part, **options):
    """Copies with memkind, and does the same to the mirrors."""
    memkind.copy(dst.view(dst_part), src.view(src_part), **options)
    dst_part[...] = src_part.copy()


def copy_tile(dst, src, rows=8, width=24, pitch=40, offset=12, **options):
    copy_both(dst, dst.tile(rows, width, pitch, offset), src, src.tile(rows, width, pitch, offset), **options)
