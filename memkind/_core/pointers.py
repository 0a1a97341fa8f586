"""Questions about a pointer, and about the runtime that answers them."""

from memkind._core import protocols
from memkind._core.classify import locate_operand, locate_range
from memkind._core.errors import InvalidCopyError
from memkind._core.model import MemoryType, PointerInfo, RuntimeInfo, integer
from memkind._core.runtimes import default_runtime


def runtime() -> RuntimeInfo:
    """The runtime in use. Loads and initialises one if need be."""
    found = default_runtime()
    return RuntimeInfo(found.platform, found.version, found.path, found.device_count)


def classify(x: object) -> PointerInfo:
    """What memory an address, or the first element of an array, refers to."""
    memory = locate_operand(protocols.read("x", 0 if x is None else x, False))
    return PointerInfo(
        MemoryType(memory.type),
        memory.device if memory.device >= 0 else None,
        memory.base or None,
        memory.size or None,
        memory.host_address or None,
        memory.device_address or None,
    )


def device_address(x: object, device: int | None = None) -> int:
    """The address that a kernel on `device` (default: the current GPU) must use for `x`."""
    operand = protocols.read("x", x, False)
    memory = locate_operand(operand)
    owner = memory.runtime or default_runtime()
    device = owner.current_device() if device is None else integer("device", device)
    if device >= owner.device_count:
        raise InvalidCopyError(f"device={device}, but there are {owner.device_count} GPUs; count from 0")
    kind = MemoryType(memory.type)
    low, high = operand.extent()
    whole = low == high or not locate_range(operand, low, high).cpu_only

    if kind is MemoryType.MANAGED:
        return operand.address
    if kind is MemoryType.PINNED and not memory.foreign:
        if whole:
            return owner.alias(device, memory.host_address)
        remedy = "it is only partly registered, so register it in one piece"
    elif operand.address and owner.reaches(device, operand.address, memory):
        return operand.address
    elif kind is MemoryType.PAGEABLE:
        remedy = "pin it first, with memkind.pinned"
    else:
        remedy = "enable peer access, grant it access, or copy the data"
    raise InvalidCopyError(
        f"GPU {device} cannot reach the {kind.name.lower()} memory at {operand.address:#x}; {remedy}"
    )
