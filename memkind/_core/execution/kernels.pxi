# The kernels of one context: loaded at their first use, and checked there before any copy relies on them.

cdef enum:
    OUT_OF_MEMORY = 2
    NON_BLOCKING = 1
    PATTERN_BYTES = 48 << 10  # hold either side of a checking copy
    TABLE_BYTES = 256  # hold its table
    SHORT_SIDE = 20
    STRIDED_BLOCKS = 5
    FILLED_ROWS = 1100

cdef enum KernelState:
    UNTRIED, LOADING, READY, FAILED

cdef list KERNEL_NAMES = (b"items_1 items_2 items_4 items_8 items_16 tile_1 tile_2 tile_4 tile_8 tile_16 "
                          b"words_1 words_2 list fill").split()
cdef bint _warned = False


@cython.final
@cython.no_gc
cdef class Kernels:
    """The module is never unloaded, since a graph may use it. It ends with its context."""

    cdef KernelState state
    cdef Handle module
    cdef Handle[KERNELS] functions
    cdef str failure

    cdef bint get_ready(self, Stream stream, bint insists) except -1:
        """It takes no lock. While another call loads them, this one goes without, unless it `insists`."""
        global _warned
        if not (self.state == UNTRIED or self.state == LOADING and insists) or not Py_IsInitialized():
            return self.state == READY
        self.state = LOADING
        try:
            if self.load_and_check(&stream):
                self.state = READY
        except (KernelError, RuntimeCallError) as error:
            if getattr(error, "code", None) != OUT_OF_MEMORY:  # which may pass
                self.state, self.failure = FAILED, str(error)
        finally:
            self.state = UNTRIED if self.state == LOADING else self.state
        if self.state == FAILED and not _warned:
            _warned = True
            warn(f"memkind's kernels cannot be used on GPU {stream.device}: {self.failure}. Copies stay "
                 "right, but some layouts are slower and wait. MEMKIND_KERNELS=0 silences this.",
                 RuntimeWarning)
        return self.state == READY

    cdef bint load_and_check(self, Stream* stream) except -1:
        """False if no memory can be had. A stream of its own keeps the check out of any capture.

        Where it borrows the copy's stream, freeing `results` would wait for that stream anyway.
        """
        cdef Runtime runtime = <Runtime>stream.runtime
        cdef Block results = _new_block(runtime, stream.context, (KERNELS + 2) * PATTERN_BYTES)
        if results.obtain_pinned():
            return False
        cdef bint makes_stream = not runtime.needs.avoids_new_streams or is_capturing(stream)
        if makes_stream:
            runtime.call(stream.context, WAITING, runtime.api.stream_create, <Word>&stream.handle,
                         NON_BLOCKING)
        try:
            if not self.module:
                self.load(stream)
            self.check(stream, results)
        finally:
            if makes_stream and runtime.needs.destroys_streams:
                runtime.call(stream.context, WAITING | MAY_FAIL, runtime.api.stream_destroy, stream.handle)
        return True

    cdef int load(self, const Stream* stream) except -1:
        cdef Handle module = 0
        cdef Runtime runtime = <Runtime>stream.runtime
        image = kernel_image(runtime.platform, runtime.path, stream.device)
        runtime.call(stream.context, WAITING, runtime.api.module_load, <Word>&module, <Word><char*>image)
        for number in range(<int>KERNELS):
            name = b"memkind_" + KERNEL_NAMES[number]
            runtime.call(stream.context, RELAXED, runtime.api.module_function, <Word>&self.functions[number],
                         module, <Word><char*>name)
        self.module = module
        return 0

    cdef int check(self, Stream* stream, Block results) except -1:
        """Each kernel copies a pattern within pinned memory, and must agree with the CPU, gaps included."""
        cdef Layout layout
        cdef Launch launch
        cdef Block expected = _new_block(None, 0, results.nbytes)
        cdef Address alias = results.address + results.alias_offset(stream)
        cdef int64_t index, tables = (KERNELS + 1) * PATTERN_BYTES
        expected.map()
        for index in range(results.nbytes):
            (<unsigned char*>results.address)[index] = <unsigned>(index * index * 2654435761LL) >> 24
        memcpy(<void*>expected.address, <void*>results.address, results.nbytes)
        try:
            for index in range(<int>LIST):
                _checking_copy(&layout, index, expected.address)
                copy_on_cpu(&layout, False, NULL)
                _checking_copy(&layout, index, alias)
                _stack_outer_axis(&layout, <Pair*>(results.address + tables + index * TABLE_BYTES))
                _checking_launch(&launch, &layout, index)
                if launch.kernel != index:
                    raise KernelError(f"the check misses kernel {index}")
                self.launch(stream, &launch, alias + tables + index * TABLE_BYTES)
            self.check_lists(stream, alias, expected.address)
            self.check_fills(stream, alias, expected.address)
        finally:
            wait(stream)
        if memcmp(<void*>expected.address, <void*>results.address, tables):
            raise KernelError("they copied a test pattern wrongly")
        return 0

    cdef int check_lists(self, const Stream* stream, Address alias, Address expected) except -1:
        """A full list of contiguous blocks and one of strided ones. Both need every size of word."""
        cdef Layout block
        cdef ListLaunch launch
        cdef Address[2] start
        cdef int number, count
        for count in (<int>LISTED_BLOCKS, STRIDED_BLOCKS):
            for number in range(count):
                _checking_block(&block, number, count == STRIDED_BLOCKS)
                if not number:
                    start_list(&launch, &block)
                for side in range(2):
                    start[side], block.start[side] = alias + block.start[side], expected + block.start[side]
                add_to_list(&launch, start, payload(&block))
                copy_on_cpu(&block, False, NULL)
            self.launch_list(stream, &launch)
        return 0

    cdef int check_fills(self, const Stream* stream, Address alias, Address expected) except -1:
        """A column in each size of word, and then a dense run with unaligned ends."""
        cdef Layout layout
        cdef int64_t width, offset, pitch = 2 * CYCLE_BYTES
        cdef bytes cycles = (<char*>expected)[1:1 + CYCLE_BYTES] * 4
        for width in (1, 2, 4, 8, 16, 45):
            layout.width, layout.ndim, layout.axes[0] = width, width < pitch, Axis(FILLED_ROWS, [pitch, 0])
            offset = (FILL + 1) * PATTERN_BYTES + width + (width > pitch) * FILLED_ROWS * pitch
            layout.start[DST], layout.start[SRC] = expected + offset, <Address><char*>cycles + width % 16
            copy_on_cpu(&layout, False, NULL)
            layout.start[DST] = alias + offset
            self.launch_fill(stream, &layout, cycles)
        return 0

    cdef int launch(self, const Stream* stream, Launch* launch, Address shifts) except -1:
        launch.arguments.shifts = shifts
        return self.start(stream, launch.kernel, launch.groups, launch.parts, &launch.arguments)

    cdef int launch_list(self, const Stream* stream, ListLaunch* launch) except -1:
        """Leaves the list empty."""
        finish_list(launch)
        self.start(stream, LIST, launch.arguments.groups, launch.count, &launch.arguments)
        launch.count = 0
        return 0

    cdef int launch_fill(self, const Stream* stream, const Layout* layout, const char* cycle) except -1:
        cdef FillArguments arguments
        return self.start(stream, FILL, find_fill(&arguments, layout, cycle), 1, &arguments)

    cdef int start(self, const Stream* stream, int kernel, int64_t groups, int parts,
                   void* arguments) except -1:
        cdef Runtime runtime = <Runtime>stream.runtime
        return runtime.call(stream.context, WITHOUT_GIL, runtime.api.launch, self.functions[kernel], groups,
                            parts, 1, KERNEL_LANES, 1, 1, 0, stream.handle, <Word>&arguments)


cdef void _checking_block(Layout* block, int number, bint is_strided) noexcept:
    """Counts from the start of the patterns. The first contiguous block takes several groups and turns."""
    block.start[DST] = (LIST + 1) * PATTERN_BYTES + (1 << number % 5)
    block.start[SRC], block.ndim = 1024 + 48 * number, 2 * is_strided
    if is_strided:
        block.start[DST] += PATTERN_BYTES // 4 * 3 + 1024 * number
        block.width, block.axes[0], block.axes[1] = 32, Axis(3, [48, -64]), Axis(5, [160, 208])
    else:
        block.start[DST] += number and PATTERN_BYTES // 4 + 96 * number
        block.width = 17 + number % 47 if number else PATTERN_BYTES // 5


cdef void _checking_copy(Layout* layout, int kernel, Address base) noexcept:
    """A layout that selects the kernel, takes several of its groups, and fills the last only in part."""
    cdef int family = ITEMS if kernel < TILES else TILES if kernel < TILES_IN_WORDS else TILES_IN_WORDS
    cdef int64_t item = 1 << kernel - family, length = KERNEL_TILE_BYTES // item // SHORT_SIDE // 4 * 4 + 4
    layout.start[DST] = base + (kernel + 1) * PATTERN_BYTES
    layout.start[SRC] = base + (0 if family == TILES_IN_WORDS else 29 * item)
    layout.width, layout.ndim = item, 3
    if family == ITEMS:
        layout.axes[0] = Axis(29, [2 * item, -item])
        layout.axes[1] = Axis(9, [59 * item, 31 * item])
        layout.axes[2] = Axis(5, [533 * item, 0])
    else:
        layout.axes[0] = Axis(length, [item, SHORT_SIDE * item])
        layout.axes[1] = Axis(SHORT_SIDE, [(length + 4) * item, item])
        layout.axes[2] = Axis(2, [PATTERN_BYTES // 2, PATTERN_BYTES // 2])


cdef void _checking_launch(Launch* launch, const Layout* layout, int kernel) noexcept:
    """A kernel that can take several layouts gets the last block as a second."""
    cdef Layout[2] halves
    cdef int[2] leads = [DST, DST]
    cdef int64_t last = layout.axes[layout.ndim - 1].length - 1
    if kernel >= TILES:
        find_launch(launch, layout, DST)
        return
    for half in range(2):
        assign(&halves[half], layout)
        narrow(&halves[half], layout.ndim - 1, half * last, last)
    find_shared_launch(launch, halves, leads, 2)


cdef void _stack_outer_axis(Layout* layout, Pair* starts) noexcept:
    """Makes the steps of the outer axis the blocks of a table, so that the check covers the lookup too."""
    cdef Table table = Table(starts, [0, 0], [True, True], [0, 0], [0, 0], False)
    cdef Pair no_offsets = [0, 0]
    layout.ndim -= 1
    cdef Axis outer = layout.axes[layout.ndim]
    for block in range(outer.length):
        for side in range(2):
            starts[block][side] = layout.start[side] + block * outer.stride[side]
    stack_blocks(layout, &table, outer.length)
    write_shifts(starts, &table, 0, outer.length, no_offsets)


cdef bint kernels_are_ready(const Stream* stream, bint insists) except -1:
    """Loads them if need be. A green context uses its primary one's."""
    cdef Context context = context_of(stream)
    return context.kernels.get_ready(
        Stream(stream.runtime, stream.device, context.maker, stream.handle, stream.thread, False, False),
        insists)


cdef str kernel_failure(int device):
    """Why a GPU of the default runtime cannot use kernels, or None. It tries them, if no copy has."""
    cdef Stream stream
    default_stream(&stream, NULL_STREAM, default_runtime(), device, 0)
    if kernels_are_ready(&stream, True):
        return None
    return context_of(&stream).kernels.failure or "there is no memory to check them in"
