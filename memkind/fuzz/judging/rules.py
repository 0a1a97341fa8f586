"""The cases that each fault affects. Its record says how they fail."""

import math
from collections.abc import Callable

from memkind._driver import Kind, Memory
from memkind._driver.memory import registered_parts
from memkind._quirks import Quirk, Record, Symptom
from memkind._quirks.records import POOL_CHUNK
from memkind.fuzz.cases import (
    PIECED_MEMORIES,
    SETTERS,
    STREAM_HANDLES,
    UPDATES,
    Copy,
    Flaw,
    Form,
    Mode,
    Operand,
    Variant,
)
from memkind.fuzz.cases.traits import longest_stride

_DMA_ALIGNMENT = 4
_PEER_STAGE_BYTES = 4 << 20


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


def _gpus_beside(case: Copy, memories: Callable[[Memory], bool]) -> set[int]:
    """If an operand is such memory, the operands' GPUs. That under which host memory was pinned counts."""
    known = [side for side in case.operands if side.memory is not Memory.PAGEABLE]
    owners = {-1} if any(side.memory is Memory.VMM_OF_PEER for side in known) else set()
    return (
        {*owners, *(side.device for side in known)} if any(memories(one.memory) for one in known) else set()
    )


def _has_mapping_beside_another_gpu(case: Copy) -> bool:
    """From 7.0 a pool is virtual memory too."""
    gpus = _gpus_beside(case, lambda memory: memory.is_virtual or memory is Memory.POOL)
    return bool(gpus - {case.device})


def _involves_another_gpu(case: Copy) -> bool:
    return len(case.gpus) > 1 or any(side.memory is Memory.VMM_OF_PEER for side in case.operands)


def _has_ipc_of_another_gpu(case: Copy) -> bool:
    return any(side.memory is Memory.IPC and side.device != case.device for side in case.operands)


def _leaves_pool_chunk(case: Copy, side: Operand) -> bool:
    return side.memory is Memory.POOL and case.ndim > 1 and case.span(side).stop > POOL_CHUNK


def _is_pitched_on_other_gpu(case: Copy) -> bool:
    is_elsewhere = any(side.memory.on_device and side.device != case.device for side in case.operands)
    return case.ndim > 1 and is_elsewhere and not _captured(case)


def _crosses_gpus_from_far_in(case: Copy) -> bool:
    is_between = all(side.memory.on_device for side in case.operands) and case.dst.device != case.src.device
    return is_between and case.ndim > 1 and case.span(case.src).stop > _PEER_STAGE_BYTES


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


def _is_captured_elsewhere(case: Copy) -> bool:
    return _captured(case) and _involves_another_gpu(case)


def _captures_pageable_pair(case: Copy) -> bool:
    return _captured(case) and all(_is_pageable(case, side) for side in case.operands)


def _captures_managed_as_device(case: Copy) -> bool:
    has_managed = any(side.memory is Memory.MANAGED for side in case.operands)
    return _captured(case) and case.ndim > 1 and case.kind is Kind.DEVICE_TO_DEVICE and has_managed


def _uploads_to_first_gpu_from_another(case: Copy) -> bool:
    is_upload = case.dst.memory.on_device and _host_range(case, case.src) is not None
    return is_upload and case.ndim == 1 and case.dst.device == 0 != case.device and not _captured(case)


def _fills_rows_of(type_name: str) -> Callable[[Copy], bool]:
    return lambda case: case.dst.memory.type_name == type_name and case.extent[1] > 1 and not _is_dense(case)


def _is_dense(memset: Copy) -> bool:
    return memset.pitches(memset.dst)[0] == memset.extent[0]


def _has_wide_rows(memset: Copy) -> bool:
    return len(memset.item) > 1 and memset.extent[1] > 1 and not _is_dense(memset)


def _is_unaligned(memset: Copy) -> bool:
    start = memset.dst.nbytes // 2 if memset.dst.memory is Memory.VMM_CHUNKS else 0  # it lies round a seam
    return any(place % len(memset.item) for place in (memset.dst.offset - start, *memset.dst.strides[:-1]))


def _ends_before_alignment(memset: Copy) -> bool:
    """HIP gives a dense one, or one row, to its 1D memset, which fills up to an 8-byte boundary first."""
    is_short = 0 < math.prod(memset.extent) < -memset.dst.offset % 8
    is_linear = _is_dense(memset) or math.prod(memset.extent[1:]) == 1
    return is_short and is_linear and memset.dst.memory.on_device


def _has_gaps_only_between_slices(case: Copy) -> bool:
    width, height, depth = case.extent
    return _is_dense(case) and depth > 1 and case.pitches(case.dst)[1] > width * height


def _is_unpadded_memset_node(case: Copy) -> bool:
    padded = case.pitches(case.dst)[0] * case.extent[1]
    room = {Memory.VMM_CHUNKS: case.dst.nbytes // 2}.get(case.dst.memory, case.dst.nbytes)  # HIP's block
    return _captured(case) and (case.empty or padded > room or _leaves_pool_chunk(case, case.dst))


def _is_driver_pitched(case: Copy) -> bool:
    return case.form.is_driver_style and case.ndim > 1


def _captures_driver_call(ndim: int) -> Callable[[Copy], bool]:
    return lambda case: case.form is Form.DRIVER and _captured(case) and case.ndim == ndim


Rule = Callable[[Copy], object]

# Where several fit, the first names the failure. The search avoids the cases of a crash that it has found,
# so keep such a rule narrow.
# fmt: off
COPY_RULES: dict[Record, Rule] = {
    Quirk.LEGACY_STREAM_CRASHES: lambda case: case.stream_handle == STREAM_HANDLES[Variant.LEGACY_STREAM],
    Quirk.UNMAPPED_TAKEN_FOR_PAGEABLE: lambda case: case.flaw is Flaw.UNMAPPED,
    Quirk.CAPTURED_EMPTY_MISHANDLED: lambda case: case.empty and _captured(case),
    Quirk.EMPTY_COPY_REFUSED: lambda case: case.empty and case.ndim == 2,
    Quirk.PEER_COPY_NOT_CAPTURED: lambda case: case.form is Form.PEER and _captured(case),
    Quirk.BATCH_NOT_CAPTURED: lambda case: case.form is Form.BATCH and _captured(case),
    Quirk.BATCH_SOURCE_READ_LATE: lambda case: case.form is Form.BATCH and case.reuses_source,
    Quirk.PEER_COPY_UNORDERED: lambda case: case.joins_gpus and _either(case, Copy.has_earlier_work),
    Quirk.CAPTURED_SYMBOL_UNCHECKED: lambda case: case.symbol and case.flaw and _captured(case),
    Quirk.SYMBOL_NODE_REFUSED: lambda case: case.form is Form.SYMBOL_NODE,
    Quirk.PAGEABLE_NODE_NOT_SET:
        lambda case: case.variants & SETTERS and case.ndim == 3 and _either(case, _is_pageable),
    Quirk.DEFAULT_KIND_OFFSET: lambda case: case.ndim > 1 and _either(case, _at_host_offset),
    Quirk.DEFAULT_KIND_OFFSET_TRIPLED: _overruns_at_offset_times(3),
    Quirk.PITCH_TRUNCATED: lambda case: longest_stride(case) >= 2**32 or case.flaw is Flaw.NEGATIVE_PITCH,
    Quirk.POSITION_MISCHECKED: lambda case: _either(case, Copy.position),
    Quirk.VOLUME_MISCHECKED:
        lambda case: case.ndim == 3 and (Variant.XSIZE in case.variants or case.form is Form.BATCH),
    Quirk.OVERRUN_ACCEPTED: lambda case: case.flaw is Flaw.OVERRUN and case.ndim > 1,
    Quirk.DEVICE_COPY_RETURNS_EARLY:
        lambda case: case.mode is Mode.BLOCKING and case.kind is Kind.DEVICE_TO_DEVICE,
    Quirk.PAGEABLE_SOURCE_READ_LATE: lambda case: case.reuses_source and case.ndim > 1,
    Quirk.PAGEABLE_COPY_UNORDERED:
        lambda case: case.ndim > 1 and _either(case, Copy.has_earlier_work) and _either(case, _is_pageable),
    Quirk.PARTLY_REGISTERED_REFUSED: lambda case: _either(case, _leaves_registration),
    Quirk.VMM_CHUNK_BOUNDS: lambda case: case.ndim > 1 and _either(case, _crosses_chunks),
    Quirk.CAPTURED_ELSEWHERE_WRONG: _is_captured_elsewhere,
    Quirk.CAPTURED_ON_OTHER_GPU: _is_captured_elsewhere,
    Quirk.POOL_CHUNK_REPORTED: lambda case: _either(case, _leaves_pool_chunk),
    Quirk.VMM_BETWEEN_PEERS_CRASHES:
        lambda case: Variant.PEER_ACCESS in case.variants and _has_mapping_beside_another_gpu(case),
    Quirk.VMM_COPY_ON_OTHER_GPU: _has_mapping_beside_another_gpu,
    Quirk.VMM_FOLLOWS_OTHER_OPERAND: lambda case: len(_gpus_beside(case, lambda one: one.is_virtual)) > 1,
    Quirk.IPC_LINEAR_COPY_CRASHES: lambda case: case.ndim == 1 and _has_ipc_of_another_gpu(case),
    Quirk.IPC_PEER_COPY_CRASHES:
        lambda case: case.form is Form.PEER and case.mode is Mode.BLOCKING and case.dst.memory is Memory.IPC,
    Quirk.IPC_ATTACHED_AGAIN: lambda case: case.ndim > 1 and _has_ipc_of_another_gpu(case),
    Quirk.HOST_COPY_CRASHES: lambda case: _is_locked_host_copy(case) and _is_linear_or_odd(case),
    Quirk.UPLOAD_ON_WRONG_GPU: _uploads_to_first_gpu_from_another,
    Quirk.PEER_STAGING_OVERRUNS: _crosses_gpus_from_far_in,
    Quirk.WRONG_GPU_RUNS_COPY: lambda case: len(case.gpus) > 1 and not _captured(case),
    Quirk.PAGEABLE_COPY_ON_WRONG_GPU:
        lambda case: _is_pitched_on_other_gpu(case) and _either(case, _is_pageable),
    Quirk.CAPTURED_COPY_NEVER_RUNS: _captures_managed_as_device,
    Quirk.CAPTURED_HOST_COPY_UNORDERED:
        lambda case: _captured(case) and _on_host(case) and _gpus_beside(case, bool) - {case.device},
    Quirk.CAPTURED_HOST_LINEAR_UNORDERED:
        lambda case: _captured(case) and case.ndim == 1 and _on_host(case) and case.device,
    Quirk.CAPTURED_HOST_LINEAR: lambda case: _captured(case) and case.ndim == 1 and _on_host(case),
    Quirk.CAPTURED_PAGEABLE_WRONG: _captures_pageable_pair,
    Quirk.CAPTURED_PAGEABLE_CRASHES: _captures_pageable_pair,
    Quirk.DRIVER_3D_NOT_CAPTURED: _captures_driver_call(3),
    Quirk.CAPTURED_DRIVER_PITCH_WRONG:
        lambda case: _captures_driver_call(2)(case) and case.dst.strides != case.src.strides,
    Quirk.CAPTURED_UNIFIED_IS_DEVICE: _captures_driver_call(2),
    Quirk.DRIVER_DOWNLOAD_MISPLACED: lambda case: _is_driver_pitched(case) and _host_range(case, case.dst),
    Quirk.DRIVER_POINTERS_CONFUSED: lambda case: _is_driver_pitched(case) and not case.dst.memory.on_device,
    Quirk.DRIVER_NODE_FAILS: lambda case: case.form is Form.DRIVER_NODE,
    Quirk.DRIVER_NODE_ACCEPTS_NULL: lambda case: case.form is Form.DRIVER_NODE and case.flaw is Flaw.NULL,
    Quirk.DRIVER_NODE_ACCEPTS_NARROW_PITCH:
        lambda case: case.form is Form.DRIVER_NODE and case.flaw in (Flaw.NARROW_PITCH, Flaw.NEGATIVE_PITCH),
    Quirk.HOST_NODE_REFUSED:
        lambda case: case.form is Form.NODE and case.ndim == 1 and _either(case, _is_pageable)
        and (_on_host(case) or case.variants & SETTERS),
    Quirk.PEER_COPY_IGNORES_STREAM:
        lambda case: case.form is Form.PEER and case.ndim == 3 and case.mode is Mode.STREAM,
    Quirk.CAPTURED_OVERRUN_CRASHES:
        lambda case: case.flaw is Flaw.OVERRUN and case.ndim > 1 and _captured(case),
    Quirk.PAGEABLE_UPLOAD_RETURNS_EARLY:
        lambda case: case.mode is Mode.BLOCKING and case.dst.memory.on_device
        and _is_pageable(case, case.src),
}
MEMSET_RULES: dict[Record, Rule] = {
    Quirk.LEGACY_STREAM_CRASHES: COPY_RULES[Quirk.LEGACY_STREAM_CRASHES],
    Quirk.UNMAPPED_TAKEN_FOR_PAGEABLE: COPY_RULES[Quirk.UNMAPPED_TAKEN_FOR_PAGEABLE],
    Quirk.MEMSET_NODE_WRONG: lambda case: case.form.is_node and case.extent[1] > 1,
    Quirk.PINNED_MEMSET_NODE_LOST: lambda case: _captured(case) and case.dst.memory.type_name == "pinned",
    Quirk.CAPTURED_MEMSET_SLICES_WRONG: lambda case: _captured(case) and case.extent[2] > 1,
    Quirk.CAPTURED_MEMSET_LOST: lambda case: _captured(case) and case.ndim == 3,
    Quirk.CAPTURED_MEMSET_REFUSED:
        lambda case: _captured(case) and not case.form.is_node and case.ndim == 2,
    Quirk.CAPTURED_MEMSET_LOSES_ITEM_SIZE:
        lambda case: _captured(case) and not case.form.is_node and case.ndim == 2 and len(case.item) > 1,
    Quirk.WIDE_MEMSET_UNALIGNED: _is_unaligned,
    Quirk.WIDE_MEMSET_OVERRUNS: _has_wide_rows,
    Quirk.UNALIGNED_MEMSET_OVERRUNS: _ends_before_alignment,
    Quirk.MEMSET_IGNORES_SLICE_PITCH: _has_gaps_only_between_slices,
    Quirk.MEMSET_FILLS_ONE_ROW: _fills_rows_of("pinned"),
    Quirk.MEMSET_FILLS_ONE_ROW_AGAIN: _fills_rows_of("pinned"),
    Quirk.MANAGED_MEMSET_FILLS_ONE_ROW: _fills_rows_of("managed"),
    Quirk.MEMSET_OVERRUN_ACCEPTED: lambda case: case.flaw is Flaw.OVERRUN,
    Quirk.MEMSET_NARROW_PITCH_ACCEPTED: lambda case: case.flaw is Flaw.NARROW_PITCH,
    Quirk.MEMSET_ON_WRONG_GPU: _involves_another_gpu,
    Quirk.MEMSET_CHUNK_BOUNDS:
        lambda case: _crosses_chunks(case, case.dst) or _leaves_pool_chunk(case, case.dst),
    Quirk.MEMSET_NODE_MISCHECKED: _is_unpadded_memset_node,
    Quirk.MEMSET_UPDATE_REFUSED: lambda case: case.variants & UPDATES and math.prod(case.extent[1:]) > 1,
}
# fmt: on
NARROWER_RULES: dict[tuple[Record, Symptom], Rule] = {
    (Quirk.DEFAULT_KIND_OFFSET, Symptom.CRASH): _overruns_at_offset_times(2),
    (Quirk.CAPTURED_ELSEWHERE_WRONG, Symptom.CRASH): lambda case: (
        case.ndim > 1 and _is_captured_elsewhere(case)
    ),
    (Quirk.MEMSET_NODE_MISCHECKED, Symptom.CRASH): lambda case: case.empty and _captured(case),
    (Quirk.WRONG_GPU_RUNS_COPY, Symptom.FALSE_REFUSAL): _is_pitched_on_other_gpu,
}
QUERY_RULES: dict[Record, Callable[[frozenset[str]], bool]] = {  # by the traits of a sequence
    Quirk.OLD_TYPE_NUMBERS: lambda traits: "managed memory" in traits,
    Quirk.IPC_GPU_FORGOTTEN: lambda traits: "ipc memory" in traits,
    Quirk.XNACK_CLAIMS_EVERYTHING: lambda traits: "pinned memory" not in traits,
}
