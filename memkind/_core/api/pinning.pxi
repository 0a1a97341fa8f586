# Pins a user's array for the length of a `with` block.

def pinned(host_array):
    """A context manager that pins an array, so that the GPU copies it directly and asynchronously.

    It yields the array. Leaving the block waits for the copies that use the array, and unpins it. To unpin,
    the runtime waits for all work on the GPU. Parts that were pinned already are left alone.

    Parameters:
        host_array: Any array in host memory.

    Raises:
        InvalidCopyError: The array is device memory.
        TypeError: It is an address, or no array.
        NoRuntimeError: No GPU runtime can be found.
        RuntimeCallError: The runtime cannot pin that much, or that kind of memory.

    Example:
        >>> with memkind.pinned(np.zeros(4096)) as array:
        ...     memkind.classify(array).type
        <MemoryType.PINNED: 1>
    """
    return PinnedBlock(host_array)


@cython.final
@cython.no_gc_clear
cdef class PinnedBlock:
    """Compiled, so that no interrupt can fall between registering and the start of the `with` block."""

    cdef object array
    cdef list entries  # for each entry that has not been left: its range, and what it has pinned

    def __cinit__(self, array):
        self.array, self.entries = array, []

    def __dealloc__(self):
        with cython.critical_section(engine()):
            count_open_pins(-len(self.entries))

    def __enter__(self):
        with cython.critical_section(engine()):
            return self.enter()

    cdef object enter(self):
        cdef Memory memory
        cdef Address low = 0, high = 0
        cdef Operand operand = operand_from("host_array", self.array, False)
        if operand.is_bare:
            raise TypeError("host_array is an address, which has no length; wrap it in memkind.View")
        pins = []
        if _locate_whole(&memory, operand, &low, &high):
            if memory.type == DEVICE:
                raise InvalidCopyError(f"host_array, at {low:#x}, is device memory; pass a host array")
            pin(low, high, (operand.owner, operand.export), pins)
        self.entries.append((low, high, pins))
        count_open_pins(1)
        return self.array

    def __exit__(self, _type, _error, _traceback):
        with cython.critical_section(engine()):
            if self.entries:
                count_open_pins(-1)
                low, high, pins = self.entries.pop()
                wait_for_copies(low, high)
                end_uses(pins)

    def __call__(self, function):
        """As a decorator, it pins the array during each call."""
        @functools.wraps(function)
        def pinning(*arguments, **keywords):
            with PinnedBlock(self.array):
                return function(*arguments, **keywords)
        return pinning
