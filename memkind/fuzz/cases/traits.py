"""What sets a case apart from the plainest. A fault that the quirk table lacks is named by these."""

import math

from memkind._driver import Memory
from memkind.fuzz.cases import HUGE_BYTES, Action, Case, Copy, Form, Mode, Scenario, Sequence

_TALL_ROWS = 256
PINNED_COPY_BYTES = 2**20  # above it, HIP pins pageable memory to copy it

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
    Memory.VMM_OF_PEER: Memory.VMM,
    Memory.IPC: Memory.DEVICE,
    Memory.UNCACHED: Memory.PINNED,
}

# Likewise for the forms that are not listed here, which are special cases of the plain one.
_PLAINER_FORMS = {
    Form.DRIVER_UNALIGNED: Form.DRIVER,
    Form.DRIVER_NODE: Form.NODE,
    Form.GENERIC_NODE: Form.NODE,
    Form.PER_THREAD_MEMSET: Form.MEMSET,
    Form.DRIVER_MEMSET: Form.MEMSET,
    Form.MEMSET_NODE: Form.MEMSET,
    Form.DRIVER_MEMSET_NODE: Form.MEMSET_NODE,
    Form.GENERIC_MEMSET_NODE: Form.MEMSET_NODE,
    Form.PER_THREAD_SYMBOL: Form.SYMBOL,
    Form.SYMBOL_NODE: Form.NODE,
}


def plainer_forms(form: Form) -> list[Form]:
    """The plainest comes first."""
    plainer = _PLAINER_FORMS.get(form, Form.PLAIN)
    return [] if form is Form.PLAIN else [*plainer_forms(plainer), plainer]


def plainer_memories(memory: Memory) -> list[Memory]:
    """The plainest comes first."""
    return [*plainer_memories(_PLAINER[memory]), _PLAINER[memory]] if memory in _PLAINER else []


def traits(case: Case) -> frozenset[str]:
    """What sets a case apart from the plainest. A case has all the traits of its simplifications."""
    if isinstance(case, Scenario):
        return frozenset({str(case)})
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
        "a huge pitch": longest_stride(case) >= HUGE_BYTES,
        "above 1 MiB": math.prod(case.shape) * case.itemsize > PINNED_COPY_BYTES,
        "a large allocation": any(side.nbytes > PINNED_COPY_BYTES for side in case.operands),
        "an offset": any(side.offset for side in case.operands),
        "strided views": case.strided,
        "one allocation": case.shared,
        "a second GPU": any(side.device for side in case.operands) or case.device > 0,
        "two GPUs": len(case.gpus) > 1,
        case.mode.value: case.mode is not Mode.BLOCKING,
    }
    found = {name for name, applies in present.items() if applies}
    found |= {variant.value.replace("_", " ") for variant in case.variants}
    found |= {f"{form.value} call" for form in [*plainer_forms(case.form), case.form][1:]}
    found |= {case.flaw.value} if case.flaw else set()
    return frozenset(found.union(*(_memory_traits(side.memory) for side in case.operands)))


def summarise(found: frozenset[str]) -> str:
    """The traits that no other implies."""
    implied = {"several axes"} if "three axes or more" in found else set()
    implied |= {"a large allocation"} if found & {"above 1 MiB", "a huge pitch"} else set()
    for memory, plainer in _PLAINER.items():
        if f"{memory.value} memory" in found:
            implied.add(f"{plainer.value} memory")
    implied |= {
        f"{plainer.value} call" for form, plainer in _PLAINER_FORMS.items() if f"{form.value} call" in found
    }
    return ", ".join(sorted(found - implied)) or "the plainest copy"


def _memory_traits(memory: Memory) -> set[str]:
    """Pageable memory is the plainest, and so is no trait."""
    return {f"{kind.value} memory" for kind in [*plainer_memories(memory), memory][1:]}


def longest_stride(case: Copy) -> int:
    return max((abs(stride) for side in case.operands for stride in side.strides), default=0)
