# What memory an operand is in, and which runtime is in use.

cdef tuple KINDS = tuple(MemcpyKind), TYPES = tuple(MemoryType)


cdef Memory _locate_first(Operand operand) except *:
    cdef Memory memory
    if operand.address < 0:
        raise InvalidCopyError(f"{operand.name} is out of range for an address; pass one from 0 to 2**63 - 1")
    locate(&memory, operand.address, operand.is_bare)
    return memory


cdef bint _locate_whole(Memory* memory, Operand operand, Address* low, Address* high) except -1:
    """False for an empty array, and for a bare address. The list in `memory.seams` is not kept."""
    if not operand.extent(low, high):
        raise InvalidCopyError(f"{operand.name} reaches null or overflows; check its address and strides")
    if low[0] < high[0]:
        locate_range(memory, operand.name, low[0], high[0], False, operand.is_host_array)
    return low[0] < high[0]


cdef int _meant_type(str name, object given) except -1:
    """With the device kind, HIP refuses unmapped memory: Quirk.UNMAPPED_TAKEN_FOR_PAGEABLE."""
    cdef Memory memory = _locate_first(operand_from(name, given, False))
    return DEVICE if memory.is_unmapped else memory.type


def resolve_kind(dst, src):
    """The explicit kind for a copy from `src` to `dst`. Only device memory is on the device side.

    Parameters:
        dst, src: Addresses or arrays.

    Raises:
        InvalidCopyError, TypeError, NoRuntimeError: As for `classify`.

    Example:
        >>> memkind.resolve_kind(np.zeros(4), np.ones(4))
        <MemcpyKind.HOST_TO_HOST: 0>
    """
    with cython.critical_section(engine()):
        return KINDS[kind_between(_meant_type("dst", dst), _meant_type("src", src))]


def classify(x):
    """A `PointerInfo` that says what memory `x` is in. The answer is the same on every release.

    Parameters:
        x: An address, or an array, whose first element is then meant. None is the null address.

    Raises:
        InvalidCopyError: The address is out of range, or on a GPU that the runtime cannot see.
        TypeError: `x` is neither an address nor an array.
        NoRuntimeError: `x` is an address, and no GPU runtime can be found.

    Example:
        >>> memkind.classify(np.zeros(4)).type
        <MemoryType.PAGEABLE: 0>
    """
    cdef Memory memory
    with cython.critical_section(engine()):
        memory = _locate_first(operand_from("x", 0 if x is None else x, False))
    return PointerInfo(TYPES[memory.type], memory.device if memory.device >= 0 else None, memory.base or None,
                       memory.size or None, memory.host_address or None, memory.device_address or None)


def device_address(x, device=None):
    """The address that a kernel must use for `x`. On ROCm it can differ from a registered array's own.

    Parameters:
        x: An address or an array.
        device: The number of the GPU that runs the kernel. None means the current one.

    Raises:
        InvalidCopyError: That GPU cannot reach the memory, or does not exist.
        TypeError: `x` is neither an address nor an array.
        NoRuntimeError: No GPU runtime can be found.

    Example:
        >>> with memkind.pinned(np.zeros(4096)) as array:
        ...     memkind.device_address(array[1:]) - memkind.device_address(array)
        8
    """
    with cython.critical_section(engine()):
        return _device_address(x, device)


cdef object _device_address(x, device):
    cdef Address low = 0, high = 0, alias = 0
    cdef Operand operand = operand_from("x", x, False)
    if operand.is_converted:
        raise TypeError(f"x is a {type(x).__name__}, whose __array__ may return a copy; pass its own array")
    cdef Memory whole, memory = _locate_first(operand)
    cdef Runtime owner = <Runtime>memory.runtime if memory.runtime else default_runtime()
    owner.require_own()
    gpu = owner.current_device() if device is None else integer("device", device)
    if gpu >= owner.device_count:
        raise InvalidCopyError(f"device={gpu}, but there are {owner.device_count} GPUs; count from 0")
    cdef bint is_partial = _locate_whole(&whole, operand, &low, &high) and (
        whole.cpu_only or is_in_parts(&whole))
    if memory.type == MANAGED:
        return operand.address
    if memory.type == PINNED and not memory.from_hsa:
        if not is_partial:
            owner.call(owner.context_of(gpu, 0), WITH_GIL, owner.api.host_alias, <Word>&alias,
                       memory.host_address)
            return alias
        remedy = "it is only partly registered, or in parts, so register it in one piece"
    elif operand.address and owner.reaches(gpu, operand.address, &memory):
        return operand.address
    elif memory.type == PAGEABLE:
        remedy = "pin it first, with memkind.pinned"
    else:
        remedy = "enable peer access, grant it access, or copy the data"
    kind = TYPES[memory.type].name.lower()
    raise InvalidCopyError(f"GPU {gpu} cannot reach the {kind} memory at {operand.address:#x}; {remedy}")


def runtime():
    """A `RuntimeInfo` for the runtime in use. It takes no parameters, and starts a runtime if need be.

    Raises:
        NoRuntimeError: None can be found. The message lists where memkind looked.

    Example:
        >>> memkind.runtime().platform in ("hip", "cuda")
        True
    """
    with cython.critical_section(engine()):
        found = default_runtime()
        return RuntimeInfo(found.platform, found.version, found.path, found.device_count)
