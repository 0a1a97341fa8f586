"""Says which row of the quirk table could explain a failure.

Nothing here finds a fault. These rules only label what the oracle has already seen go wrong.
"""

from collections.abc import Iterator

from memkind._core.runtimes.quirks import Quirk, quirks_for
from memkind._driver import Memory
from memkind.fuzz.cases import (
    Case,
    Copy,
    is_memset,
)
from memkind.fuzz.oracle import Symptom
from memkind.fuzz.quirk_rules import COPY_RULES, MEMSET_RULES, CudaQuirk, Rule
from memkind.fuzz.subjects import COMPILED_SUBJECTS
from memkind.fuzz.traits import traits

# CUDA behaves in these ways by design.
_ON_CUDA: dict[Quirk | CudaQuirk, Symptom] = {
    CudaQuirk.PAGEABLE_UPLOAD_RETURNS_EARLY: Symptom.EARLY_RETURN,
    Quirk.DEVICE_COPY_RETURNS_EARLY: Symptom.EARLY_RETURN,
    Quirk.PARTLY_REGISTERED_REFUSED: Symptom.FALSE_REFUSAL,
}
CUDA_QUIRKS = frozenset(_ON_CUDA)
ALLOCATION_QUIRKS = {Memory.VMM: Quirk.VMM_MAP_OVERFLOWS}

# A later release has only a part of what an earlier one had.
_REMNANTS: dict[object, Quirk] = {
    Quirk.PAGEABLE_COPY_ON_WRONG_GPU: Quirk.WRONG_GPU_RUNS_COPY,
    Quirk.CAPTURED_PAGEABLE_CRASHES: Quirk.CAPTURED_PAGEABLE_WRONG,
}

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
        # The guard does not mend these calls.
        Quirk.DRIVER_NODE_FAILS,
        Quirk.DRIVER_NODE_ACCEPTS_NULL,
        Quirk.HOST_NODE_REFUSED,
        Quirk.UNALIGNED_MEMSET_OVERRUNS,
        Quirk.MEMSET_IGNORES_SLICE_PITCH,
        Quirk.MEMSET_NARROW_PITCH_ACCEPTED,
        Quirk.MEMSET_ON_WRONG_GPU,
        Quirk.MEMSET_CHUNK_BOUNDS,
        Quirk.MEMSET_NODE_MISCHECKED,
        Quirk.CAPTURED_MEMSET_REFUSED,
        Quirk.CAPTURED_MEMSET_LOST,
        Quirk.CAPTURED_MEMSET_SLICES_WRONG,
        Quirk.PINNED_MEMSET_NODE_LOST,
    }
)
# A node that is added by hand must stay one node, so the guard cannot split it or give it another axis.
_LEFT_TO_HIP_IN_NODES = frozenset(
    {
        Quirk.PARTLY_REGISTERED_REFUSED,
        Quirk.CAPTURED_PAGEABLE_WRONG,
        Quirk.HOST_COPY_CRASHES,
        Quirk.CAPTURED_HOST_LINEAR,
        Quirk.CAPTURED_EMPTY_MISHANDLED,
        Quirk.VMM_CHUNK_BOUNDS,
    }
)


_MISREPORTED_MANAGED = Rule(Quirk.OLD_TYPE_NUMBERS, (Symptom.MISCLASSIFICATION,), lambda _: False)


def listed_quirks(platform: str, version: tuple[int, ...]) -> frozenset[Quirk | CudaQuirk]:
    if platform == "cuda":
        return CUDA_QUIRKS
    return quirks_for(version) if platform == "hip" and version else frozenset()


def quirk_named(cause: str) -> Quirk | CudaQuirk | None:
    return Quirk.__members__.get(cause) or CudaQuirk.__members__.get(cause)


def rows_of(cause: str, quirks: frozenset[Quirk | CudaQuirk]) -> frozenset[Quirk | CudaQuirk]:
    """Those of a release's quirks that stand for that fault, under any name."""
    quirk = quirk_named(cause)
    return quirks & {
        quirk,
        _REMNANTS.get(quirk),
        *(rule.row for rule in COPY_RULES + MEMSET_RULES if rule.quirk is quirk),
    }


def is_shared_with_cuda(cause: str, symptom: Symptom) -> bool:
    return (quirk_named(cause), symptom) in _ON_CUDA.items()


def _is_left_to_hip(quirk: Quirk | CudaQuirk, case: Case) -> bool:
    if isinstance(case, Copy) and case.form.is_node and quirk in _LEFT_TO_HIP_IN_NODES:
        return True
    if quirk is Quirk.CAPTURED_EMPTY_MISHANDLED:  # HIP documents that these calls refuse a null pointer
        return (
            isinstance(case, Copy) and case.form.is_driver_style and any(side.null for side in case.operands)
        )
    is_split = quirk is Quirk.PARTLY_REGISTERED_REFUSED and "partly_registered memory" not in traits(case)
    return quirk in _LEFT_TO_HIP and not is_split


def matching_rules(case: Case, subject: str, symptom: Symptom) -> Iterator[Rule]:
    """The quirks, of any release, that could explain a failure. None excuses memkind."""
    if subject == "memkind":
        return
    copies = [case] if isinstance(case, Copy) else case.copies()
    for rule in MEMSET_RULES if is_memset(case) else COPY_RULES:
        exempt = rule.quirk is Quirk.DEFAULT_KIND_OFFSET and subject == "explicit"
        exempt |= subject in COMPILED_SUBJECTS and not _is_left_to_hip(rule.quirk, case)
        if not exempt and any(rule.explains(copy, symptom) for copy in copies):
            yield rule
    if symptom is Symptom.MISCLASSIFICATION and "managed memory" in traits(case) and subject != "header":
        yield _MISREPORTED_MANAGED
