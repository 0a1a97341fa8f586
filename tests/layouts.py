"""Draws strided views from a seeded generator."""

import numpy as np


def random_view(random, block, shape, item, unit):
    """Any order of the axes, with gaps, flips and an offset that are multiples of `unit`."""
    strides, step, offset = [0] * len(shape), item, unit * random.choice([0, 0, 1, 16])
    for axis in random.permutation(len(shape)):
        step += unit * random.choice([0, 0, 0, 0, 1, 4])
        strides[axis] = -step if random.random() < 0.1 else step
        offset += (1 - shape[axis]) * min(strides[axis], 0)
        step *= shape[axis]
    return np.ndarray(shape, f"V{item}", block, offset, strides) if step + 256 <= block.size else None
