from collections.abc import Callable, Iterable, Sequence
from typing import Generic, Literal, SupportsIndex, TypeAlias, TypeVar, final, overload

import numpy as np

from memkind._core.execution import Pending
from memkind._core.model import MemcpyKind, Plan, PointerInfo, RuntimeInfo
from memkind._core.operands import View, _Array, _HasArray, _Integers, _Operand, _Source, _Stream, _Table

_Pinned = TypeVar("_Pinned", bound=_Array)
_Function = TypeVar("_Function", bound=Callable[..., object])
_Pool: TypeAlias = _Array | _HasArray
_Size: TypeAlias = SupportsIndex | None
_Value: TypeAlias = complex | str | bytes | bytearray | memoryview | np.generic | tuple[object, ...]

@final
class PinnedBlock(Generic[_Pinned]):
    def __enter__(self) -> _Pinned: ...
    def __exit__(self, _type: object, _error: object, _traceback: object) -> None: ...
    def __call__(self, function: _Function) -> _Function: ...

def pinned(host_array: _Pinned) -> PinnedBlock[_Pinned]:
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

def synchronize() -> None:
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

def classify(x: _Source | None) -> PointerInfo:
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

def device_address(x: _Operand, device: SupportsIndex | None = None) -> int:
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

def runtime() -> RuntimeInfo:
    """A `RuntimeInfo` for the runtime in use. It takes no parameters, and starts a runtime if need be.

    Raises:
        NoRuntimeError: None can be found. The message lists where memkind looked.

    Example:
        >>> memkind.runtime().platform in ("hip", "cuda")
        True
    """

def configure(
    *,
    threads: int | None = None,
    staging_bytes: int | None = None,
    kernels: bool | None = None,
    peer_copies: bool | None = None,
) -> None:
    """Changes settings for the whole process. None keeps a setting as it is.

    Parameters:
        threads: The most CPU threads that one copy uses. The default is 16.
        staging_bytes: The most memory that memkind pins for itself. The default is 64 MiB.
        kernels: Whether memkind's kernels may copy. They may, unless MEMKIND_KERNELS is 0.
        peer_copies: Whether bytes may go straight from one GPU to another, and not through the host. They
            may, unless MEMKIND_PEER_COPIES is 0.

    Raises:
        InvalidCopyError: A number is out of range. No setting was changed.
        TypeError: A value has the wrong type.

    Example:
        >>> memkind.configure(threads=16, staging_bytes=64 << 20)
    """

def release_staging() -> None:
    """Frees memkind's staging memory and ends its threads. Both come back when a copy needs them.

    It takes no parameters, and raises nothing.

    Example:
        >>> memkind.release_staging()
    """

def copy_as_native(
    dst: int, src: int, box: tuple[int | None, ...], stream: int | None, waits: bool
) -> None: ...
def copy_if_plain(
    fail: Callable[[int, Exception], object],
    dst: int,
    dst_pitch: int,
    src: int,
    src_pitch: int,
    width: int,
    height: int,
    kind: int,
    stream: int = ...,
) -> bool: ...
def check_range(name: str, low: int, high: int, in_one_call: bool) -> None: ...
def wait_for(stream: int) -> None: ...
def count_in(buffer: object) -> None: ...
def kernel_state(device: int) -> tuple[str, str | None]: ...
def resolve_kind(dst: _Operand, src: _Source) -> MemcpyKind:
    """The explicit kind for a copy from `src` to `dst`. Only device memory is on the device side.

    Parameters:
        dst, src: Addresses or arrays.

    Raises:
        InvalidCopyError, TypeError, NoRuntimeError: As for `classify`.

    Example:
        >>> memkind.resolve_kind(np.zeros(4), np.ones(4))
        <MemcpyKind.HOST_TO_HOST: 0>
    """

def view(x: _Array | _HasArray) -> View:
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

# fmt: off
def plan(
    dst: _Operand, src: _Source, *, nbytes: _Size = None, width: _Size = None, height: _Size = None,
    depth: _Size = None, dst_pitch: _Size = None, src_pitch: _Size = None, dst_slice_pitch: _Size = None,
    src_slice_pitch: _Size = None, dst_offset: SupportsIndex = 0, src_offset: SupportsIndex = 0,
    stream: _Stream | None = None, blocking: bool = True,
) -> Plan:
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
@overload
def copy(
    dst: _Operand, src: _Source, *, nbytes: _Size = None, dst_offset: SupportsIndex = 0,
    src_offset: SupportsIndex = 0, stream: _Stream | None = None, blocking: Literal[True] = True,
) -> None:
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
@overload
def copy(
    dst: _Operand, src: _Source, *, nbytes: _Size = None, dst_offset: SupportsIndex = 0,
    src_offset: SupportsIndex = 0, stream: _Stream | None = None, blocking: Literal[False],
) -> Pending: ...
@overload
def copy(
    dst: _Operand, src: _Source, *, nbytes: _Size = None, dst_offset: SupportsIndex = 0,
    src_offset: SupportsIndex = 0, stream: _Stream | None = None, blocking: bool,
) -> Pending | None: ...
@overload
def copy2d(
    dst: _Operand, src: _Source, *, width: _Size = None, height: _Size = None, dst_pitch: _Size = None,
    src_pitch: _Size = None, dst_offset: SupportsIndex = 0, src_offset: SupportsIndex = 0,
    stream: _Stream | None = None, blocking: Literal[True] = True,
) -> None:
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
@overload
def copy2d(
    dst: _Operand, src: _Source, *, width: _Size = None, height: _Size = None, dst_pitch: _Size = None,
    src_pitch: _Size = None, dst_offset: SupportsIndex = 0, src_offset: SupportsIndex = 0,
    stream: _Stream | None = None, blocking: Literal[False],
) -> Pending: ...
@overload
def copy2d(
    dst: _Operand, src: _Source, *, width: _Size = None, height: _Size = None, dst_pitch: _Size = None,
    src_pitch: _Size = None, dst_offset: SupportsIndex = 0, src_offset: SupportsIndex = 0,
    stream: _Stream | None = None, blocking: bool,
) -> Pending | None: ...
@overload
def copy3d(
    dst: _Operand, src: _Source, *, width: _Size = None, height: _Size = None, depth: _Size = None,
    dst_pitch: _Size = None, src_pitch: _Size = None, dst_slice_pitch: _Size = None,
    src_slice_pitch: _Size = None, dst_offset: SupportsIndex = 0, src_offset: SupportsIndex = 0,
    stream: _Stream | None = None, blocking: Literal[True] = True,
) -> None:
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
@overload
def copy3d(
    dst: _Operand, src: _Source, *, width: _Size = None, height: _Size = None, depth: _Size = None,
    dst_pitch: _Size = None, src_pitch: _Size = None, dst_slice_pitch: _Size = None,
    src_slice_pitch: _Size = None, dst_offset: SupportsIndex = 0, src_offset: SupportsIndex = 0,
    stream: _Stream | None = None, blocking: Literal[False],
) -> Pending: ...
@overload
def copy3d(
    dst: _Operand, src: _Source, *, width: _Size = None, height: _Size = None, depth: _Size = None,
    dst_pitch: _Size = None, src_pitch: _Size = None, dst_slice_pitch: _Size = None,
    src_slice_pitch: _Size = None, dst_offset: SupportsIndex = 0, src_offset: SupportsIndex = 0,
    stream: _Stream | None = None, blocking: bool,
) -> Pending | None: ...
@overload
def copy_blocks(
    dst: _Array | Sequence[_Array], src: _Pool | Sequence[_Pool], *, dst_index: _Integers | None = None,
    src_index: _Integers | None = None, stream: _Stream | None = None, blocking: Literal[True] = True,
) -> None:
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
@overload
def copy_blocks(
    dst: _Array | Sequence[_Array], src: _Pool | Sequence[_Pool], *, dst_index: _Integers | None = None,
    src_index: _Integers | None = None, stream: _Stream | None = None, blocking: Literal[False],
) -> Pending: ...
@overload
def copy_blocks(
    dst: _Array | Sequence[_Array], src: _Pool | Sequence[_Pool], *, dst_index: _Integers | None = None,
    src_index: _Integers | None = None, stream: _Stream | None = None, blocking: bool,
) -> Pending | None: ...
@overload
def copy_many(
    dsts: Iterable[_Operand] | _Table, srcs: Iterable[_Source] | _Table, *,
    nbytes: _Size | _Integers = None, stream: _Stream | None = None, blocking: Literal[True] = True,
) -> None:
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
@overload
def copy_many(
    dsts: Iterable[_Operand] | _Table, srcs: Iterable[_Source] | _Table, *,
    nbytes: _Size | _Integers = None, stream: _Stream | None = None, blocking: Literal[False],
) -> Pending: ...
@overload
def copy_many(
    dsts: Iterable[_Operand] | _Table, srcs: Iterable[_Source] | _Table, *,
    nbytes: _Size | _Integers = None, stream: _Stream | None = None, blocking: bool,
) -> Pending | None: ...
@overload
def fill(
    dst: _Array, value: _Value, *, stream: _Stream | None = None, blocking: Literal[True] = True,
) -> None:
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
@overload
def fill(
    dst: _Array, value: _Value, *, stream: _Stream | None = None, blocking: Literal[False],
) -> Pending: ...
@overload
def fill(dst: _Array, value: _Value, *, stream: _Stream | None = None, blocking: bool) -> Pending | None: ...
# fmt: on
