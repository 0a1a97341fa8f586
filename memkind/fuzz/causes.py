"""Names the cause of a failure: a row of the quirk table, or else the traits of its smallest case.

Nothing here finds a fault. These rules only label what the oracle has already seen go wrong.
"""

import enum
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from memkind._core.runtimes.quirks import Quirk
from memkind._driver import Kind, Memory
from memkind._driver.memory import registered_parts
from memkind.fuzz.cases import (
    HUGE_BYTES,
    PIECED_MEMORIES,
    Action,
    Case,
    Copy,
    Flaw,
    Mode,
    Operand,
    Sequence,
    Variant,
)
from memkind.fuzz.oracle import Symptom
from memkind.fuzz.subjects import COMPILED_SUBJECTS

_TALL_ROWS = 256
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


# CUDA behaves in these ways by design.
CUDA_QUIRKS = frozenset({*CudaQuirk, Quirk.DEVICE_COPY_RETURNS_EARLY, Quirk.PARTLY_REGISTERED_REFUSED})

# The header and the guard cannot avoid these without waiting or staging. No other quirk excuses them.
_LEFT_TO_HIP = frozenset(
    {
        Quirk.DEVICE_COPY_RETURNS_EARLY,
        Quirk.PAGEABLE_COPY_UNORDERED,
        Quirk.PAGEABLE_SOURCE_READ_LATE,
        Quirk.PARTLY_REGISTERED_REFUSED,
        Quirk.VMM_FOLLOWS_OTHER_OPERAND,
        Quirk.CAPTURED_PAGEABLE_CRASHES,
        Quirk.CAPTURED_ON_OTHER_GPU,
    }
)

# Each kind of memory is a special case of the one that it maps to.
_PLAINER = {
    Memory.PINNED: Memory.PAGEABLE,
    Memory.REGISTERED: Memory.PINNED,
    Memory.REGISTERED_ALIAS: Memory.REGISTERED,
    Memory.PARTLY_REGISTERED: Memory.REGISTERED,
    Memory.REGISTERED_PARTS: Memory.REGISTERED,
    Memory.MANAGED: Memory.PINNED,
    Memory.DEVICE: Memory.PAGEABLE,
    Memory.PITCHED: Memory.DEVICE,
    Memory.POOL: Memory.DEVICE,
    Memory.VMM: Memory.DEVICE,
    Memory.VMM_CHUNKS: Memory.VMM,
}


def plainer_memories(memory: Memory) -> list[Memory]:
    """The plainest comes first."""
    return [*plainer_memories(_PLAINER[memory]), _PLAINER[memory]] if memory in _PLAINER else []


def traits(case: Case) -> frozenset[str]:
    """What sets a case apart from the plainest. A case has all the traits of its simplifications."""
    if isinstance(case, Sequence):
        steps = [step for step, _ in case.resolved()]
        memories = (_memory_traits(step.memory) for step in steps if step.action is Action.ALLOCATE)
        return frozenset({f"{step.action.value} step" for step in steps}.union(*memories))
    dense = case.ndim < 2 or all(case.pitches(side)[0] == case.extent[0] for side in case.operands)
    present = {
        "several axes": case.ndim > 1,
        "three axes or more": case.ndim > 2,
        "no bytes": case.empty,
        "many rows": case.extent[1] > _TALL_ROWS,
        "padded rows": not dense and not case.strided and case.moves_bytes,
        "a huge pitch": _longest_stride(case) >= HUGE_BYTES,
        "an offset": any(side.offset for side in case.operands),
        "strided views": case.strided,
        "one allocation": case.shared,
        "a second GPU": any(side.device for side in case.operands) or case.device > 0,
        "two GPUs": len(case.gpus) > 1,
        case.mode.value: case.mode is not Mode.BLOCKING,
    }
    found = {name for name, applies in present.items() if applies}
    found |= {variant.value.replace("_", " ") for variant in case.variants}
    found |= {case.flaw.value} if case.flaw else set()
    return frozenset(found.union(*(_memory_traits(side.memory) for side in case.operands)))


def summarise(found: frozenset[str]) -> str:
    """The traits that no other implies."""
    implied = {"several axes"} if "three axes or more" in found else set()
    for memory, plainer in _PLAINER.items():
        if f"{memory.value} memory" in found:
            implied.add(f"{plainer.value} memory")
    return ", ".join(sorted(found - implied)) or "the plainest copy"


def _memory_traits(memory: Memory) -> set[str]:
    """Pageable memory is the plainest, and so is no trait."""
    return {f"{kind.value} memory" for kind in [*plainer_memories(memory), memory][1:]}


def _longest_stride(case: Copy) -> int:
    return max((abs(stride) for side in case.operands for stride in side.strides), default=0)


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


def _overruns_if_offset_doubles(case: Copy, side: Operand) -> bool:
    if not _at_host_offset(case, side):
        return False
    return side.memory in PIECED_MEMORIES or case.span(side).stop + side.offset > side.nbytes


def _leaves_registration(case: Copy, side: Operand) -> bool:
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


@dataclass(frozen=True)
class Rule:
    """The cases that a quirk affects. `symptoms` starts with the one that shows it best.

    `crashes` narrows the cases that can crash, since the search learns to avoid those.
    """

    quirk: Quirk | CudaQuirk
    symptoms: tuple[Symptom, ...]
    affects: Callable[[Copy], bool]
    crashes: Callable[[Copy], bool] = lambda _: True

    def explains(self, case: Copy, symptom: Symptom) -> bool:
        if symptom not in self.symptoms or not self.affects(case):
            return False
        return symptom is not Symptom.CRASH or self.crashes(case)


_WRONG, _REFUSED, _ACCEPTED = Symptom.WRONG_BYTES, Symptom.FALSE_REFUSAL, Symptom.MISSED_REFUSAL
_EARLY, _CRASH, _HANG = Symptom.EARLY_RETURN, Symptom.CRASH, Symptom.HANG

_RULES = (
    Rule(
        Quirk.CAPTURED_EMPTY_MISHANDLED,
        (_HANG, _CRASH, _REFUSED),
        lambda case: case.empty and _captured(case),
    ),
    Rule(Quirk.EMPTY_COPY_REFUSED, (_REFUSED,), lambda case: case.empty and case.ndim == 2),
    Rule(
        Quirk.DEFAULT_KIND_OFFSET,
        (_WRONG, _REFUSED, _CRASH),
        lambda case: case.ndim > 1 and _either(case, _at_host_offset),
        crashes=lambda case: _either(case, _overruns_if_offset_doubles),
    ),
    Rule(Quirk.PITCH_TRUNCATED, (_WRONG, _REFUSED, _CRASH), lambda case: _longest_stride(case) >= 2**32),
    Rule(Quirk.POSITION_MISCHECKED, (_REFUSED, _ACCEPTED, _CRASH), lambda case: _either(case, Copy.position)),
    Rule(Quirk.VOLUME_MISCHECKED, (_REFUSED,), lambda case: Variant.XSIZE in case.variants),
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
    Rule(Quirk.VMM_COPY_ON_OTHER_GPU, (_CRASH,), _has_vmm_beside_another_gpu),
    Rule(Quirk.VMM_FOLLOWS_OTHER_OPERAND, (_CRASH,), _pairs_vmm_with_another_gpu),
    Rule(
        Quirk.HOST_COPY_CRASHES,
        (_CRASH,),
        lambda case: _is_locked_host_copy(case) and _is_linear_or_odd(case),
    ),
    Rule(Quirk.WRONG_GPU_RUNS_COPY, (_CRASH,), lambda case: len(case.gpus) > 1 and not _captured(case)),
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
    Rule(Quirk.CAPTURED_PAGEABLE_CRASHES, (_CRASH,), _captures_pageable_pair),
    Rule(
        Quirk.CAPTURED_ON_OTHER_GPU,
        (_EARLY, _WRONG, _CRASH),
        lambda case: _captured(case) and len(case.gpus) > 1,
    ),
    Rule(
        CudaQuirk.PAGEABLE_UPLOAD_RETURNS_EARLY,
        (_EARLY,),
        lambda case: (
            case.mode is Mode.BLOCKING and case.dst.memory.on_device and _is_pageable(case, case.src)
        ),
    ),
)
_MISREPORTED_MANAGED = Rule(Quirk.OLD_TYPE_NUMBERS, (Symptom.MISCLASSIFICATION,), lambda _: False)


def _is_left_to_hip(quirk: Quirk | CudaQuirk, case: Case) -> bool:
    is_split = quirk is Quirk.PARTLY_REGISTERED_REFUSED and "partly_registered memory" not in traits(case)
    return quirk in _LEFT_TO_HIP and not is_split


def matching_rules(case: Case, subject: str, symptom: Symptom) -> Iterator[Rule]:
    """The quirks, of any release, that could explain a failure. None excuses memkind."""
    if subject == "memkind":
        return
    copies = [case] if isinstance(case, Copy) else case.copies()
    for rule in _RULES:
        exempt = rule.quirk is Quirk.DEFAULT_KIND_OFFSET and subject == "explicit"
        exempt |= subject in COMPILED_SUBJECTS and not _is_left_to_hip(rule.quirk, case)
        if not exempt and any(rule.explains(copy, symptom) for copy in copies):
            yield rule
    if symptom is Symptom.MISCLASSIFICATION and "managed memory" in traits(case) and subject != "header":
        yield _MISREPORTED_MANAGED
