# Turns a step's layout into a launch of one of the kernels in kernels/kernels.cu.

cdef enum:
    WIDEST_ITEM = 16
    SECTOR_BYTES = 32  # the least that a GPU fetches, so items further apart gain nothing from a tile
    SECTOR_WORDS = SECTOR_BYTES // 4
    LINE_WORDS = 32  # the link is at its best when a warp's words are one aligned line
    FEW_TILES = 8
    LEAST_TILE_ITEMS = 512  # fewer would leave a group's lanes idle
    EVEN_CUT = 256  # a cut at a multiple of this keeps both parts aligned


cdef bint _halve_if_large(Layout* first, Layout* second) noexcept:
    """The kernels count items in 32 bits."""
    cdef int longest = -1
    cdef int64_t length = first.width
    if payload(first) <= tuning.most_launch_bytes:
        return False
    for axis in range(first.ndim):
        if first.axes[axis].length > length:
            longest, length = axis, first.axes[axis].length
    _split(first, second, longest, length // 2 // EVEN_CUT * EVEN_CUT or length // 2)
    return True


cdef void find_launch(Launch* launch, const Layout* layout, int lead) noexcept:
    """Without a tile, lanes follow the order of the side `lead`."""
    cdef Layout rest
    cdef KernelArguments* arguments = &launch.arguments
    assign(&rest, layout)
    simplify(&rest, lead)
    cdef int64_t item = _alignment(&rest, rest.width | WIDEST_ITEM)
    launch.word, launch.groups, launch.parts = item, 0, 0
    cdef bint is_tiled = rest.width == item and _take_tile(launch, &rest)
    _add_part(launch, &rest, item)
    if is_tiled:
        launch.groups = arguments.tile[DST].tiles * arguments.tile[SRC].tiles * _rows(&rest)
        launch.kernel = (TILES if launch.word == item else TILES_IN_WORDS) + trailing_zeros(item)


cdef int64_t find_fill(FillArguments* fill, const Layout* layout, const char* cycle) noexcept:
    """Returns the number of groups. Only the destination counts, and a dense one needs no alignment."""
    cdef Layout rest
    cdef KernelPart part
    assign(&rest, layout)
    rest.start[SRC] = fill.low = fill.high = part.end_axis = 0
    if not rest.ndim:
        fill.low, fill.high = rest.start[DST], rest.start[DST] + rest.width
        rest.start[DST] += -fill.low & WIDEST_ITEM - 1
        rest.width = max(0, fill.high - rest.start[DST]) & -WIDEST_ITEM
    cdef int64_t word = _alignment(&rest, rest.width | WIDEST_ITEM)
    cdef Axis inner = Axis(rest.width // word, [word, word])
    for axis in range(rest.ndim):
        _add_axis(fill.axes, &part, rest.axes[axis], &inner)
    fill.start, fill.axis_count = rest.start[DST], rest.ndim
    fill.word, fill.words = word, payload(&rest) // word
    memcpy(fill.cycle, cycle, CYCLE_BYTES)
    return parts(fill.words, KERNEL_BATCH * KERNEL_LANES)


cdef void find_shared_launch(Launch* launch, Layout* layouts, const int* leads, int count) noexcept:
    """One launch for several layouts, for each of which `shared_word` is not 0."""
    launch.word, launch.groups, launch.parts = WIDEST_ITEM, 0, 0
    for number in range(count):
        simplify(&layouts[number], leads[number])
        launch.word = _alignment(&layouts[number], layouts[number].width | launch.word)
    for number in range(count):
        _add_part(launch, &layouts[number], launch.word)


cdef void _add_part(Launch* launch, const Layout* layout, int64_t item) noexcept:
    cdef KernelPart* part = &launch.arguments.parts[launch.parts]
    cdef Axis inner = ONCE
    part.start[DST], part.start[SRC] = layout.start[DST], layout.start[SRC]
    part.items = payload(layout) // item
    part.first_axis = part.end_axis = part[-1].end_axis if launch.parts else 0
    if layout.width > item:
        _add_axis(launch.arguments.axes, part, Axis(layout.width // item, [item, item]), &inner)
    for axis in range(layout.ndim):
        _add_axis(launch.arguments.axes, part, layout.axes[axis], &inner)
    cdef int64_t groups = parts(part.items, min(KERNEL_BATCH, KERNEL_BATCH_BYTES // item) * KERNEL_LANES)
    launch.groups, launch.kernel = max(launch.groups, groups), ITEMS + trailing_zeros(item)
    launch.parts += 1


cdef inline void _add_axis(KernelAxis* axes, KernelPart* part, Axis axis, Axis* inner) noexcept:
    cdef KernelAxis* added = &axes[part.end_axis]
    for side in range(2):
        added.jump[side] = axis.stride[side] - inner.length * inner.stride[side]
    added.inner_length = _divisor(inner.length)
    part.end_axis += 1
    inner[0] = axis


cdef bint _take_tile(Launch* launch, Layout* layout) noexcept:
    """If the sides' items lie close along different axes, takes those two out of the layout as a tile."""
    cdef Axis[2] axes
    cdef TileAxis* tile = launch.arguments.tile
    cdef int dst_axis = _closest_axis(layout, DST), src_axis = _closest_axis(layout, SRC)
    if dst_axis == src_axis or min(dst_axis, src_axis) < 0 or not layout.axes[dst_axis].stride[SRC]:
        return False
    axes[DST], axes[SRC] = layout.axes[dst_axis], layout.axes[src_axis]
    if axes[DST].length * axes[SRC].length < LEAST_TILE_ITEMS:
        return False
    _pop(layout, max(dst_axis, src_axis))
    _pop(layout, min(dst_axis, src_axis))
    cdef int64_t item = layout.width, per_word = max(1, TILE_WORD // item)
    _shape_tile(tile, axes, item, per_word)
    if per_word > 1 and _alignment(layout, TILE_WORD) == TILE_WORD and (
            _has_whole_words(tile, DST, item) and _has_whole_words(tile, SRC, item)):
        launch.word = TILE_WORD
    elif per_word > 1:
        per_word = 1
        _shape_tile(tile, axes, item, per_word)
    for side in range(2):
        _find_walk(&launch.arguments.walk[side], tile, side, per_word)
    return True


cdef int _closest_axis(const Layout* layout, int side) noexcept:
    """The axis with a side's shortest stride, or -1 if even that leaves each item in a sector of its own."""
    cdef int closest = -1
    cdef int64_t least = SECTOR_BYTES
    for axis in range(layout.ndim):
        if 0 < llabs(layout.axes[axis].stride[side]) < least and not _counts_blocks(layout, axis):
            closest, least = axis, llabs(layout.axes[axis].stride[side])
    return closest


cdef void _shape_tile(TileAxis* tile, const Axis* axes, int64_t item, int64_t per_word) noexcept:
    """The shorter axis is the inner one in shared memory. An odd pitch there spreads lanes over its banks."""
    cdef int inner = axes[SRC].length <= axes[DST].length
    cdef int64_t room = TILE_BYTES // max(item, TILE_WORD) * per_word
    cdef int64_t side = LINE_WORDS * (1 if item > TILE_WORD else max(2, per_word))  # about a square's
    _cut_into_tiles(&tile[inner], axes[inner], side, per_word)
    tile[inner].place_step, tile[1 - inner].place_step = 1, tile[inner].length | 1
    _cut_into_tiles(&tile[1 - inner], axes[1 - inner], room // tile[1 - inner].place_step, per_word)


cdef void _cut_into_tiles(TileAxis* tile, Axis axis, int64_t most, int64_t per_word) noexcept:
    """Many tiles are whole lines. A few are even, since the last repeats what it shares with another."""
    cdef int64_t sector = SECTOR_WORDS * per_word
    tile.length = axis.length if axis.length <= most else _in_lines(most, per_word)
    if 1 < parts(axis.length, tile.length) <= FEW_TILES:
        tile.length = parts(parts(axis.length, parts(axis.length, tile.length)), sector) * sector
    tile.tiles, tile.last_start = parts(axis.length, tile.length), axis.length - tile.length
    tile.stride[DST], tile.stride[SRC] = axis.stride[DST], axis.stride[SRC]
    tile.by_tiles = _divisor(tile.tiles)


cdef void _find_walk(TileWalk* walk, const TileAxis* tile, int side, int64_t per_word) noexcept:
    cdef int64_t items = KERNEL_LANES * per_word, length = tile[side].length, runs = tile[1 - side].length
    walk.along_runs = length > items
    if walk.along_runs:
        walk.length, walk.runs = _in_lines(items // runs, per_word), runs
    else:
        walk.length, walk.runs = length, items // length
        if _is_one_run(tile, side):
            walk.runs = _in_lines(walk.runs, per_word)
    walk.by_length = _divisor(walk.length)


cdef inline int64_t _in_lines(int64_t items, int64_t per_word) noexcept:
    """Rounds down to whole lines, or below one line to a power of two."""
    return items & -min(LINE_WORDS * per_word, <int64_t>1 << 63 - leading_zeros(items))


cdef inline bint _is_one_run(const TileAxis* tile, int side) noexcept:
    """Whether a tile's runs are short and have no gaps between them on that side, as an image's pixels."""
    return (tile[side].tiles == 1 and tile[side].length <= KERNEL_LANES
            and tile[1 - side].stride[side] == tile[side].length * tile[side].stride[side])


cdef bint _has_whole_words(const TileAxis* tile, int side, int64_t item) noexcept:
    """Whether each tile consists of aligned words on that side."""
    cdef const TileAxis* own = &tile[side]
    cdef const TileAxis* other = &tile[1 - side]
    cdef int64_t run = own.length * item, pitch = other.stride[side]
    cdef int64_t offsets = own.last_start * item | other.last_start * pitch
    offsets |= run * other.length if _is_one_run(tile, side) else run | pitch
    return own.stride[side] == item and offsets % TILE_WORD == 0


cdef int64_t _alignment(const Layout* layout, int64_t bits) noexcept:
    """The largest power of two that divides `bits` and the address of every row."""
    bits |= layout.start[DST] | layout.start[SRC]
    for axis in range(layout.ndim):
        bits |= layout.axes[axis].stride[DST] | layout.axes[axis].stride[SRC]
    return bits & -bits


cdef inline Divisor _divisor(int64_t length) noexcept:
    cdef int shift = 0 if length == 1 else 64 - leading_zeros(length - 1)
    return Divisor(parts(<int64_t>1 << 31 + shift, length), shift)
