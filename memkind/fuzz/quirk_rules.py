"""The cases that each row of the quirk table affects, and how they fail."""

import enum
import math
from collections.abc import Callable
from dataclasses import dataclass

from memkind._core.runtimes.quirks import Quirk
from memkind._driver import Kind, Memory
from memkind._driver.memory import registered_parts
from memkind.fuzz.cases import (
    PIECED_MEMORIES,
    Copy,
    Flaw,
    Form,
    Mode,
    Operand,
    Variant,
)
from memkind.fuzz.oracle import Symptom
from memkind.fuzz.traits import longest_stride

_DMA_ALIGNMENT = 4


class CudaQuirk(enum.Enum):
    """What only CUDA does, and what memkind does about it."""

    def __init__(self, summary: str, workaround: str) -> None:
        self.summary = summary
        self.workaround = workaround

    PAGEABLE_UPLOAD_RETURNS_EARLY = (
        "A blocking upload from pageable memory returns before the bytes have arrived",
        "Waits for the stream itself",
    )


def _host_range(case: Copy, side: Operand) -> range | None:
    """The pinned or managed range that holds the operand's pointer, if there is one."""
    pointer = side.offset - case.position(side)
    if side.memory.type_name not in ("pinned", "managed"):
        return None
    parts = registered_parts(side.memory, side.nbytes) or [range(side.nbytes)]
    return next((part for part in parts if pointer in part), None)


def _is_pageable(case: Copy, side: Operand) -> bool:
    return not side.memory.on_device and _host_range(case, side) is None


def _at_host_offset(case: Copy, side: Operand) -> bool:
    held = _host_range(case, side)
    return held is not None and held.start != side.offset - case.position(side)


def _overruns_at_offset_times(factor: int) -> Callable[[Copy], bool]:
    def overruns(case: Copy, side: Operand) -> bool:
        if case.ndim == 1 or not _at_host_offset(case, side):
            return False
        return (
            side.memory in PIECED_MEMORIES or case.span(side).stop + (factor - 1) * side.offset > side.nbytes
        )

    return lambda case: _either(case, overruns)


def _leaves_registration(case: Copy, side: Operand) -> bool:
    if case.form is Form.BATCH and case.ndim == 1:  # its second entry starts elsewhere
        return side.memory in PIECED_MEMORIES and not side.memory.on_device
    held = _host_range(case, side) if side.memory in PIECED_MEMORIES else None
    return held is not None and case.span(side).stop > held.stop


def _crosses_chunks(case: Copy, side: Operand) -> bool:
    pointer = side.offset - case.position(side)
    return side.memory is Memory.VMM_CHUNKS and pointer < side.nbytes // 2 < case.span(side).stop


def _either(case: Copy, condition: Callable[[Copy, Operand], object]) -> bool:
    return any(condition(case, side) for side in case.operands)


def _has_vmm_beside_another_gpu(case: Copy) -> bool:
    """The GPU under which host memory was pinned counts too."""
    gpus = {case.device, *(side.device for side in case.operands if side.memory is not Memory.PAGEABLE)}
    return len(gpus) > 1 and any(side.memory in (Memory.VMM, Memory.VMM_CHUNKS) for side in case.operands)


def _pairs_vmm_with_another_gpu(case: Copy) -> bool:
    known = [side for side in case.operands if side.memory is not Memory.PAGEABLE]
    return _has_vmm_beside_another_gpu(case) and len({side.device for side in known}) > 1


def _is_pitched_on_other_gpu(case: Copy) -> bool:
    is_elsewhere = any(side.memory.on_device and side.device != case.device for side in case.operands)
    return case.ndim > 1 and is_elsewhere and not _captured(case)


def _on_host(case: Copy) -> bool:
    return not any(side.memory.on_device for side in case.operands)


def _is_locked_host_copy(case: Copy) -> bool:
    """HIP locks pageable memory when the other side is memory that it knows."""
    allocated_by_hip = all(side.memory in (Memory.PINNED, Memory.MANAGED) for side in case.operands)
    return (
        _on_host(case)
        and not allocated_by_hip
        and not all(_is_pageable(case, side) for side in case.operands)
    )


def _is_linear_or_odd(case: Copy) -> bool:
    return case.ndim == 1 or any(case.pitches(side)[0] % _DMA_ALIGNMENT for side in case.operands)


def _captured(case: Copy) -> bool:
    return case.mode is Mode.CAPTURE


def _captures_pageable_pair(case: Copy) -> bool:
    return _captured(case) and all(_is_pageable(case, side) for side in case.operands)


def _fills_rows_of(type_name: str) -> Callable[[Copy], bool]:
    return lambda case: case.dst.memory.type_name == type_name and case.extent[1] > 1 and not _is_dense(case)


def _is_dense(memset: Copy) -> bool:
    return memset.pitches(memset.dst)[0] == memset.extent[0]


def _is_filled_in_2d(memset: Copy) -> bool:
    """The guard makes a 2D call for each row that a 3D one would miss."""
    return memset.ndim == 2 or any(_fills_rows_of(name)(memset) for name in ("pinned", "managed"))


def _ends_before_alignment(memset: Copy) -> bool:
    """HIP gives a dense one, or one row, to its 1D memset, which fills up to an 8-byte boundary first."""
    is_short = 0 < math.prod(memset.extent) < -memset.dst.offset % 8
    is_linear = _is_dense(memset) or math.prod(memset.extent[1:]) == 1
    return is_short and is_linear and memset.dst.memory.on_device


def _has_gaps_only_between_slices(case: Copy) -> bool:
    width, height, depth = case.extent
    return _is_dense(case) and depth > 1 and case.pitches(case.dst)[1] > width * height


def _is_unpadded_memset_node(case: Copy) -> bool:
    return _captured(case) and (case.empty or case.pitches(case.dst)[0] * case.extent[1] > case.dst.nbytes)


def _is_driver_pitched(case: Copy) -> bool:
    return case.form.is_driver_style and case.ndim > 1


def _captures_driver_call(ndim: int) -> Callable[[Copy], bool]:
    return lambda case: case.form is Form.DRIVER and _captured(case) and case.ndim == ndim


@dataclass(frozen=True)
class Rule:
    """The cases that a quirk affects. Keep a rule for crashes narrow, since the search avoids its cases."""

    quirk: Quirk | CudaQuirk
    symptoms: tuple[Symptom, ...]
    affects: Callable[[Copy], bool]
    listed_as: Quirk | None = None  # another row, which gives more versions of the same fault

    @property
    def row(self) -> Quirk | CudaQuirk:
        return self.listed_as or self.quirk

    def explains(self, case: Copy, symptom: Symptom) -> bool:
        return symptom in self.symptoms and self.affects(case)


_WRONG, _REFUSED, _ACCEPTED = Symptom.WRONG_BYTES, Symptom.FALSE_REFUSAL, Symptom.MISSED_REFUSAL
_EARLY, _CRASH, _HANG = Symptom.EARLY_RETURN, Symptom.CRASH, Symptom.HANG

COPY_RULES = (
    Rule(
        Quirk.CAPTURED_EMPTY_MISHANDLED,
        (_HANG, _CRASH, _REFUSED),
        lambda case: case.empty and _captured(case),
    ),
    Rule(Quirk.EMPTY_COPY_REFUSED, (_REFUSED,), lambda case: case.empty and case.ndim == 2),
    Rule(
        Quirk.DEFAULT_KIND_OFFSET,
        (_WRONG, _REFUSED),
        lambda case: case.ndim > 1 and _either(case, _at_host_offset),
    ),
    Rule(Quirk.DEFAULT_KIND_OFFSET, (_CRASH,), _overruns_at_offset_times(2)),
    Rule(
        Quirk.DEFAULT_KIND_OFFSET, (_CRASH,), _overruns_at_offset_times(3), Quirk.DEFAULT_KIND_OFFSET_TRIPLED
    ),
    Rule(Quirk.PITCH_TRUNCATED, (_WRONG, _REFUSED, _CRASH), lambda case: longest_stride(case) >= 2**32),
    Rule(Quirk.POSITION_MISCHECKED, (_REFUSED, _ACCEPTED, _CRASH), lambda case: _either(case, Copy.position)),
    Rule(
        Quirk.VOLUME_MISCHECKED,
        (_REFUSED,),
        lambda case: case.ndim == 3 and (Variant.XSIZE in case.variants or case.form is Form.BATCH),
    ),
    Rule(
        Quirk.OVERRUN_ACCEPTED,
        (_ACCEPTED, _CRASH),
        lambda case: case.flaw is Flaw.OVERRUN and case.ndim > 1,
    ),
    Rule(
        Quirk.DEVICE_COPY_RETURNS_EARLY,
        (_EARLY,),
        lambda case: case.mode is Mode.BLOCKING and case.kind is Kind.DEVICE_TO_DEVICE,
    ),
    Rule(
        Quirk.PAGEABLE_SOURCE_READ_LATE,
        (_EARLY,),
        lambda case: case.reuses_source and case.ndim > 1,
    ),
    Rule(
        Quirk.PAGEABLE_COPY_UNORDERED,
        (_EARLY, _WRONG),
        lambda case: case.ndim > 1 and _either(case, Copy.has_earlier_work) and _either(case, _is_pageable),
    ),
    Rule(
        Quirk.PARTLY_REGISTERED_REFUSED,
        (_REFUSED, _WRONG, _CRASH),
        lambda case: _either(case, _leaves_registration),
    ),
    Rule(
        Quirk.VMM_CHUNK_BOUNDS,
        (_REFUSED, _CRASH),
        lambda case: case.ndim > 1 and _either(case, _crosses_chunks),
    ),
    Rule(Quirk.VMM_COPY_ON_OTHER_GPU, (_CRASH, _WRONG), _has_vmm_beside_another_gpu),
    Rule(Quirk.VMM_FOLLOWS_OTHER_OPERAND, (_CRASH,), _pairs_vmm_with_another_gpu),
    Rule(
        Quirk.HOST_COPY_CRASHES,
        (_CRASH,),
        lambda case: _is_locked_host_copy(case) and _is_linear_or_odd(case),
    ),
    Rule(
        Quirk.WRONG_GPU_RUNS_COPY, (_CRASH, _WRONG), lambda case: len(case.gpus) > 1 and not _captured(case)
    ),
    Rule(
        Quirk.PAGEABLE_COPY_ON_WRONG_GPU,
        (_CRASH,),
        lambda case: (
            len(case.gpus) > 1 and case.ndim > 1 and _either(case, _is_pageable) and not _captured(case)
        ),
    ),
    Rule(
        Quirk.CAPTURED_COPY_NEVER_RUNS,
        (_WRONG,),
        lambda case: (
            _captured(case)
            and case.ndim > 1
            and case.kind is Kind.DEVICE_TO_DEVICE
            and any(side.memory is Memory.MANAGED for side in case.operands)
        ),
    ),
    Rule(
        Quirk.CAPTURED_HOST_LINEAR,
        (_REFUSED, _CRASH),
        lambda case: _captured(case) and case.ndim == 1 and _on_host(case),
    ),
    Rule(Quirk.CAPTURED_PAGEABLE_WRONG, (_WRONG, _REFUSED, _CRASH), _captures_pageable_pair),
    Rule(Quirk.CAPTURED_PAGEABLE_CRASHES, (_CRASH, _REFUSED), _captures_pageable_pair),
    Rule(
        Quirk.CAPTURED_ON_OTHER_GPU,
        (_EARLY, _WRONG, _CRASH),
        lambda case: _captured(case) and len(case.gpus) > 1,
    ),
    Rule(Quirk.DRIVER_3D_NOT_CAPTURED, (_WRONG,), _captures_driver_call(3)),
    Rule(
        Quirk.CAPTURED_DRIVER_PITCH_WRONG,
        (_WRONG, _REFUSED, _ACCEPTED, _CRASH),
        lambda case: _captures_driver_call(2)(case) and case.dst.strides != case.src.strides,
    ),
    Rule(Quirk.CAPTURED_UNIFIED_IS_DEVICE, (_WRONG, _REFUSED), _captures_driver_call(2)),
    Rule(
        Quirk.DRIVER_DOWNLOAD_MISPLACED,
        (_REFUSED,),
        lambda case: _is_driver_pitched(case) and _host_range(case, case.dst) is not None,
    ),
    Rule(
        Quirk.DRIVER_POINTERS_CONFUSED,
        (_REFUSED,),
        lambda case: _is_driver_pitched(case) and not case.dst.memory.on_device,
    ),
    Rule(Quirk.DRIVER_NODE_FAILS, (_REFUSED, _CRASH), lambda case: case.form is Form.DRIVER_NODE),
    Rule(
        Quirk.DRIVER_NODE_ACCEPTS_NULL,
        (_CRASH, _ACCEPTED),
        lambda case: case.form is Form.DRIVER_NODE and case.flaw is Flaw.NULL,
    ),
    Rule(
        Quirk.HOST_NODE_REFUSED,
        (_REFUSED,),
        lambda case: (
            case.form is Form.NODE and case.ndim == 1 and _on_host(case) and _either(case, _is_pageable)
        ),
    ),
    Rule(
        Quirk.PEER_COPY_IGNORES_STREAM,
        (_EARLY, _WRONG),
        lambda case: case.form is Form.PEER and case.ndim == 3 and case.mode is Mode.STREAM,
    ),
    Rule(
        Quirk.CAPTURED_OVERRUN_CRASHES,
        (_CRASH, _ACCEPTED),
        lambda case: case.flaw is Flaw.OVERRUN and case.ndim > 1 and _captured(case),
    ),
    Rule(Quirk.WRONG_GPU_RUNS_COPY, (_REFUSED,), _is_pitched_on_other_gpu),  # as 6.2 shows it
    Rule(
        CudaQuirk.PAGEABLE_UPLOAD_RETURNS_EARLY,
        (_EARLY,),
        lambda case: (
            case.mode is Mode.BLOCKING and case.dst.memory.on_device and _is_pageable(case, case.src)
        ),
    ),
)
MEMSET_RULES = (
    Rule(Quirk.MEMSET_NODE_WRONG, (_WRONG, _CRASH), lambda case: case.form.is_node and len(case.gpus) == 1),
    Rule(
        Quirk.PINNED_MEMSET_NODE_LOST,
        (_WRONG,),
        lambda case: _captured(case) and case.dst.memory is Memory.PINNED,
    ),
    Rule(
        Quirk.CAPTURED_MEMSET_SLICES_WRONG,
        (_WRONG,),
        lambda case: _captured(case) and case.extent[2] > 1,
    ),
    Rule(Quirk.CAPTURED_MEMSET_LOST, (_WRONG, _ACCEPTED), lambda case: _captured(case) and case.ndim == 3),
    Rule(
        Quirk.CAPTURED_MEMSET_REFUSED,
        (_REFUSED,),
        lambda case: _captured(case) and not case.form.is_node and _is_filled_in_2d(case),
    ),
    Rule(Quirk.UNALIGNED_MEMSET_OVERRUNS, (_WRONG, _CRASH), _ends_before_alignment),
    Rule(Quirk.MEMSET_IGNORES_SLICE_PITCH, (_WRONG, _ACCEPTED), _has_gaps_only_between_slices),
    Rule(Quirk.MEMSET_FILLS_ONE_ROW, (_WRONG,), _fills_rows_of("pinned")),
    Rule(Quirk.MEMSET_FILLS_ONE_ROW, (_WRONG,), _fills_rows_of("pinned"), Quirk.MEMSET_FILLS_ONE_ROW_AGAIN),
    Rule(Quirk.MANAGED_MEMSET_FILLS_ONE_ROW, (_WRONG,), _fills_rows_of("managed")),
    Rule(Quirk.MEMSET_OVERRUN_ACCEPTED, (_ACCEPTED,), lambda case: case.flaw is Flaw.OVERRUN),
    Rule(Quirk.MEMSET_NARROW_PITCH_ACCEPTED, (_ACCEPTED,), lambda case: case.flaw is Flaw.NARROW_PITCH),
    Rule(Quirk.MEMSET_ON_WRONG_GPU, (_CRASH,), lambda case: len(case.gpus) > 1),
    Rule(Quirk.MEMSET_CHUNK_BOUNDS, (_REFUSED,), lambda case: _crosses_chunks(case, case.dst)),
    Rule(Quirk.MEMSET_NODE_MISCHECKED, (_REFUSED,), _is_unpadded_memset_node),
)
