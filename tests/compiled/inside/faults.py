"""faults.py header|guard: one case for each fault that the matrix does not reach, judged by the oracle."""

import sys
from dataclasses import replace

from memkind._driver import Memory, open_driver
from memkind.fuzz.cases import Copy, Mode, Operand, Variant, reach
from memkind.fuzz.subjects import load_subject

PAGEABLE, PINNED, PARTS, DEVICE = Memory.PAGEABLE, Memory.PINNED, Memory.REGISTERED_PARTS, Memory.DEVICE


def case(dst, src, shape, strides, *, gpus=(0, 0, 0), offset=0, mode=Mode.STREAM, variants=(), short_by=0):
    """`strides` are dst's, and src is dense. `gpus` are the current one, dst's and src's."""
    dense = (shape[-1] * shape[-2] if len(shape) == 3 else 1, max(shape[-1], 1), 1)[-len(shape) :]
    sides = [
        Operand(memory, offset + max(len(reach(shape, layout, 1)), 1) - cut, offset, layout, gpu)
        for memory, layout, gpu, cut in zip(
            (dst, src), (strides, dense), gpus[1:], (short_by, 0), strict=True
        )
    ]
    return Copy(*sides, shape, mode, gpus[0], variants=frozenset(variants))


TILE = (3, 8), (16, 1)
EMPTY = case(DEVICE, PINNED, (0, 8), (8, 1))
CASES = {
    "empty, null": replace(EMPTY, dst=replace(EMPTY.dst, null=True)),
    "empty, captured": replace(EMPTY, mode=Mode.CAPTURE),
    "huge pitch": case(DEVICE, PINNED, (2, 8), (2**32 + 16, 1)),
    "huge slice": case(DEVICE, PINNED, (2, 2, 8), (2**32 + 32, 16, 1)),
    "tall": case(DEVICE, DEVICE, (2**19 + 1, 4), (8, 1)),
    "position": case(PINNED, DEVICE, (1, 1, 1), (4, 2, 1), offset=1, variants=[Variant.POSITION]),
    "partial slice": case(
        PINNED, DEVICE, (1, 1, 1), (4, 2, 1), offset=1, variants=[Variant.POSITION, Variant.XSIZE]
    ),
    "overrun": case(DEVICE, PINNED, *TILE, offset=32, short_by=1),
    "odd host pitch": case(Memory.REGISTERED, PAGEABLE, (3, 8), (13, 1)),
    "split inside a registration": case(Memory.PARTLY_REGISTERED, PINNED, (6, 7), (9, 1)),
    "captured into a registration": case(
        Memory.PARTLY_REGISTERED, Memory.PARTLY_REGISTERED, (6, 7), (9, 1), mode=Mode.CAPTURE
    ),
    "captured between two GPUs' pinned": case(PINNED, PINNED, (8,), (1,), gpus=(0, 1, 0), mode=Mode.CAPTURE),
    "upload to GPU 0": case(DEVICE, PINNED, (8,), (1,), gpus=(1, 0, 0), mode=Mode.BLOCKING),
    "pinned to another GPU": case(DEVICE, PINNED, *TILE, gpus=(0, 1, 0)),
    "pageable from another GPU": case(PAGEABLE, DEVICE, *TILE, gpus=(0, 0, 1), mode=Mode.BLOCKING),
    "between GPUs": case(DEVICE, DEVICE, (2, 3, 8), (64, 16, 1), gpus=(0, 1, 0)),
    "across chunks": case(Memory.VMM_CHUNKS, PINNED, (2, 3, 9), (48, 12, 1), offset=3),
    "across chunks, captured": case(Memory.VMM_CHUNKS, DEVICE, (5, 9), (12, 1), mode=Mode.CAPTURE),
    "across chunks, 1D": case(Memory.VMM_CHUNKS, PINNED, (64,), (1,)),
    "across another GPU's chunks": case(Memory.VMM_CHUNKS, DEVICE, (64,), (1,), gpus=(1, 0, 1)),
    "across another GPU's chunks, from chunks": case(
        Memory.VMM_CHUNKS, Memory.VMM_CHUNKS, (64,), (1,), gpus=(0, 1, 0)
    ),
    "VMM of another GPU": case(Memory.VMM, PAGEABLE, *TILE, gpus=(0, 1, 0)),
    "VMM of another GPU, 1D": case(Memory.VMM, PAGEABLE, (8,), (1,), gpus=(0, 1, 0)),
    "across registrations": case(PARTS, DEVICE, (2, 3, 9), (48, 12, 1)),
    "across registrations, 1D": case(DEVICE, PARTS, (64,), (1,), mode=Mode.BLOCKING),
    "across registrations, both": case(PARTS, PARTS, (5, 9), (13, 1)),
    "across registrations, captured": case(PARTS, DEVICE, (5, 9), (12, 1), mode=Mode.CAPTURE),
}

subject, driver = load_subject(sys.argv[1]), open_driver()
for name, each in CASES.items():
    pageable_graph = name == "captured into a registration" and driver.version < (5, 7)
    follows_source = name.startswith("across another GPU's chunks") and driver.version < (7, 2)
    if pageable_graph or follows_source or each.dst.memory in driver.unavailable:
        continue
    print(name, flush=True)
    subject.check(each)
    assert driver.get_device() == 0
print("done")
