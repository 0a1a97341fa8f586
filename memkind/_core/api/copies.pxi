# The copy functions. Each reads its operands, and hands them on.

def copy(dst, src, *, nbytes=None, dst_offset=0, src_offset=0, stream=None, blocking=True):
    """`dst[...] = src` between any two arrays; or, given `nbytes`, a copy of that many bytes.

    Parameters:
        dst, src: Arrays of one shape and dtype, with any strides and in any memory. They may overlap.
            With `nbytes`, each is an address or a contiguous array.
        nbytes: How many bytes to copy.
        dst_offset, src_offset: Bytes to skip. They need `nbytes`.
        stream: The stream that orders the copy. None means the operands' own current streams.
        blocking: Whether to return only when the bytes have arrived.

    Returns:
        None, or with `blocking=False` a `Pending`.

    Raises:
        InvalidCopyError: The arguments describe no valid copy. No byte was written.
        UncapturableError: The stream is being captured, and a graph cannot hold this copy.
        TypeError: An operand, size or stream has the wrong type.
        NoRuntimeError: An operand is an address, and no GPU runtime can be found.
        RuntimeCallError: The runtime failed.

    Example:
        >>> grid = np.zeros((2, 4))
        >>> memkind.copy(grid[:, ::2], np.ones((2, 2)))
        >>> grid[0]
        array([1., 0., 1., 0.])
    """
    with cython.critical_section(engine()):
        return perform(request_from(1, dst, src, nbytes, None, None, None, None, None, None, dst_offset,
                                    src_offset, stream is None), stream, blocking)


def copy2d(dst, src, *, width=None, height=None, dst_pitch=None, src_pitch=None, dst_offset=0, src_offset=0,
           stream=None, blocking=True):
    """`dst[...] = src` between arrays of two axes; or, given sizes, `height` rows of `width` bytes.

    Parameters:
        dst, src: Arrays of one shape and dtype. With sizes, each is an address or a contiguous array.
        width, height: The bytes in a row, and the number of rows.
        dst_pitch, src_pitch: Bytes from the start of one row to the next. None means `width`.
        dst_offset, src_offset: Bytes to skip before the first row.
        stream: The stream that orders the copy. None means the operands' own current streams.
        blocking: Whether to return only when the bytes have arrived.

    Returns:
        None, or with `blocking=False` a `Pending`.

    Raises:
        InvalidCopyError: A pitch is below the width, the rows leave an operand, or the arguments are invalid
            in another way. No byte was written.
        UncapturableError, TypeError, NoRuntimeError, RuntimeCallError: As for `copy`.

    Example:
        >>> image = np.zeros(8, np.uint8)
        >>> memkind.copy2d(image, bytes([1, 2, 3, 4]), width=2, height=2, dst_pitch=4, dst_offset=1)
        >>> image.tolist()
        [0, 1, 2, 0, 0, 3, 4, 0]
    """
    with cython.critical_section(engine()):
        return perform(request_from(2, dst, src, width, height, None, dst_pitch, src_pitch, None, None,
                                    dst_offset, src_offset, stream is None), stream, blocking)


def copy3d(dst, src, *, width=None, height=None, depth=None, dst_pitch=None, src_pitch=None,
           dst_slice_pitch=None, src_slice_pitch=None, dst_offset=0, src_offset=0, stream=None,
           blocking=True):
    """`dst[...] = src` between arrays of three axes; or, given sizes, `depth` slices of `height` rows.

    Parameters:
        dst, src: Arrays of one shape and dtype. With sizes, each is an address or a contiguous array.
        width, height, depth: The bytes in a row, the rows in a slice, and the number of slices.
        dst_pitch, src_pitch: Bytes from the start of one row to the next. None means `width`.
        dst_slice_pitch, src_slice_pitch: Bytes from one slice to the next. None means `height` pitches.
        dst_offset, src_offset: Bytes to skip before the first row.
        stream: The stream that orders the copy. None means the operands' own current streams.
        blocking: Whether to return only when the bytes have arrived.

    Returns:
        None, or with `blocking=False` a `Pending`.

    Raises:
        InvalidCopyError: A pitch is too small, the slices leave an operand, or the arguments are invalid in
            another way. No byte was written.
        UncapturableError, TypeError, NoRuntimeError, RuntimeCallError: As for `copy`.

    Example:
        >>> cube = np.zeros((2, 2, 2), np.uint8)
        >>> memkind.copy3d(cube, bytes([1, 2, 3, 4]), width=1, height=2, depth=2, dst_pitch=2)
        >>> cube[:, :, 0].tolist()
        [[1, 2], [3, 4]]
    """
    with cython.critical_section(engine()):
        request = request_from(3, dst, src, width, height, depth, dst_pitch, src_pitch, dst_slice_pitch,
                               src_slice_pitch, dst_offset, src_offset, stream is None)
        return perform(request, stream, blocking)


def copy_blocks(dst, src, *, dst_index=None, src_index=None, stream=None, blocking=True):
    """`dst[dst_index] = src[src_index]` along the first axis, in one call.

    Parameters:
        dst, src: Arrays of one dtype, whose shapes agree after the first axis. Or two lists or tuples of such
            arrays, as a cache has one for each layer: each pair is then copied under the same indices.
        dst_index, src_index: Sequences or host arrays of integers, of one length. Negative indices count from
            the end, and those of the source may repeat. None means every block, in order.
        stream: The stream that orders the copy. None means the operands' own current streams.
        blocking: Whether to return only when the bytes have arrived.

    Returns:
        None, or with `blocking=False` a `Pending`.

    Raises:
        InvalidCopyError: An index is out of range or on the GPU, a block is written twice, or a block is both
            written and read. The message names the entry, and no byte was written.
        UncapturableError, TypeError, NoRuntimeError, RuntimeCallError: As for `copy`.

    Example:
        >>> cache, pool = np.zeros((3, 2), int), np.arange(8).reshape(4, 2)
        >>> memkind.copy_blocks(cache, pool, dst_index=[2, 0], src_index=[1, -1])
        >>> cache.tolist()
        [[6, 7], [0, 0], [2, 3]]
    """
    with cython.critical_section(engine()):
        return perform_blocks(dst, src, dst_index, src_index, stream, blocking)


def copy_many(dsts, srcs, *, nbytes=None, stream=None, blocking=True):
    """`dst[...] = src` for each pair, in one call. The pairs may differ in shape, dtype and memory.

    Parameters:
        dsts, srcs: Sequences or iterators of arrays. With `nbytes`, those or host arrays of addresses.
        nbytes: How many bytes to copy: one number for all entries, or one for each.
        stream: The stream that orders the copies. None means each pair's own current streams.
        blocking: Whether to return only when the bytes have arrived.

    Returns:
        None, or with `blocking=False` one `Pending` for all entries.

    Raises:
        InvalidCopyError: An entry is no valid copy, or its destination overlaps another or any source. The
            message names the entry, and no byte was written.
        UncapturableError, TypeError, NoRuntimeError, RuntimeCallError: As for `copy`.

    Example:
        >>> grid, row, column = np.arange(6).reshape(2, 3), np.zeros(3, int), np.zeros(2, int)
        >>> memkind.copy_many([row, column], [grid[0], grid[:, -1]])
        >>> row.tolist(), column.tolist()
        ([0, 1, 2], [2, 5])
    """
    with cython.critical_section(engine()):
        return perform_many(dsts, srcs, nbytes, stream, blocking)


def fill(dst, value, *, stream=None, blocking=True):
    """`dst[...] = value`, for any array. No more than one item crosses to a GPU.

    Parameters:
        dst: An array, with any strides and in any memory.
        value: A scalar of its dtype, or the bytes of one item. A float is rounded, but nothing is cast. Where
            NumPy has no dtype for `dst`, an integer is unsigned and as wide as an item.
        stream: The stream that orders the fill. None means the array's own current stream.
        blocking: Whether to return only when the bytes are there.

    Returns:
        None, or with `blocking=False` a `Pending`.

    Raises:
        InvalidCopyError: The value does not fit, or `dst` is no valid destination. No byte was written.
        TypeError: `dst` is an address, `value` is no scalar, or `stream` has the wrong type.
        UncapturableError, RuntimeCallError: As for `copy`.

    Example:
        >>> grid = np.zeros((2, 4), int)
        >>> memkind.fill(grid[:, ::2], 7)
        >>> grid[0].tolist()
        [7, 0, 7, 0]
    """
    with cython.critical_section(engine()):
        return perform(fill_request(dst, value, stream is None), stream, blocking)


def plan(dst, src, *, nbytes=None, width=None, height=None, depth=None, dst_pitch=None, src_pitch=None,
         dst_slice_pitch=None, src_slice_pitch=None, dst_offset=0, src_offset=0, stream=None, blocking=True):
    """The `Plan` of a copy: its kind, its route, and whether it would wait. Nothing is copied.

    Parameters:
        dst, src, nbytes, dst_offset, src_offset, stream, blocking: As for `copy`.
        width, height, dst_pitch, src_pitch: As for `copy2d`.
        depth, dst_slice_pitch, src_slice_pitch: As for `copy3d`.

    Raises:
        InvalidCopyError, UncapturableError, TypeError, NoRuntimeError: Wherever the copy would.

    Example:
        >>> memkind.plan(np.zeros((4, 4)), np.ones((4, 4)).T).route
        'host'
    """
    ndim = (1 if width is height is dst_pitch is src_pitch is None else 2) if (
        depth is dst_slice_pitch is src_slice_pitch is None) else 3
    if ndim > 1 and nbytes is not None:
        raise TypeError(f"nbytes={nbytes!r} describes a linear copy; leave it out, or the other sizes")
    with cython.critical_section(engine()):
        request = request_from(ndim, dst, src, nbytes if ndim == 1 else width, height, depth, dst_pitch,
                               src_pitch, dst_slice_pitch, src_slice_pitch, dst_offset, src_offset,
                               stream is None)
        if not request.empty:
            return explain(request, stream, blocking)
    return Plan(MemcpyKind.HOST_TO_HOST, "empty", None, 0, "there is nothing to copy")


def view(x):
    """A `View` of any array, for slicing and transposing where the array's own library cannot.

    It keeps the array alive, and has its dtype, its stream and its read-only state.

    Parameters:
        x: Any array that `copy` accepts.

    Raises:
        TypeError: `x` is an address, or no array.
        InvalidCopyError: The array's memory cannot be described.

    Example:
        >>> cube, face = np.arange(8).reshape(2, 2, 2), np.zeros((2, 2), int)
        >>> memkind.copy(face, memkind.view(cube)[:, :, 1])
        >>> face.tolist()
        [[1, 3], [5, 7]]
    """
    with cython.critical_section(engine()):
        return view_of(x)


def synchronize():
    """Waits for all of memkind's copies in flight, and lets go of their operands. It takes no parameters.

    Raises:
        RuntimeCallError: The GPU's work failed.

    Example:
        >>> dst = np.zeros(2)
        >>> _ = memkind.copy(dst, np.ones(2), blocking=False)
        >>> memkind.synchronize()
        >>> dst
        array([1., 1.])
    """
    with cython.critical_section(engine()):
        wait_for_copies(0, INT64_MAX)


atexit.register(synchronize)  # or the interpreter would free memory that a GPU is still writing
