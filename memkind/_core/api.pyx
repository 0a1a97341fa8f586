"""The public functions, and those for the drop-ins. Each reads its operands, and hands them on."""

cimport cython

from memkind._core.runtimes cimport (
    DEVICE, MANAGED, PAGEABLE, PINNED, Address, Memory, Runtime, Visit, default_runtime, kind_between, locate,
    locate_range)
from memkind._core.execution cimport (
    explain, kernel_failure, perform, perform_as_native, pin, release_blocks, stop_threads, wait_for_copies,
    wait_for_stream)
from memkind._core.operands cimport Operand, integer, operand_from, request_from
from memkind._core.planning cimport tuning

cdef object InvalidCopyError, MemoryType, PointerInfo

import atexit
import functools

from memkind._core.errors import InvalidCopyError, NoRuntimeError, RuntimeCallError
from memkind._core.model import MemcpyKind, MemoryType, Plan, PointerInfo, RuntimeInfo

cdef enum:
    DEFAULT_KIND = 4

cdef tuple KINDS = tuple(MemcpyKind), TYPES = tuple(MemoryType)


def copy(dst, src, *, nbytes=None, dst_offset=0, src_offset=0, stream=None, blocking=True):
    """`dst[...] = src` between any two arrays; or, given `nbytes`, a copy of that many bytes."""
    perform(request_from(1, dst, src, nbytes, None, None, None, None, None, None, dst_offset, src_offset,
                         stream is None), stream, blocking)


def copy2d(dst, src, *, width=None, height=None, dst_pitch=None, src_pitch=None, dst_offset=0, src_offset=0,
           stream=None, blocking=True):
    """`dst[...] = src` between arrays of two axes; or, given sizes, `height` rows of `width` bytes."""
    perform(request_from(2, dst, src, width, height, None, dst_pitch, src_pitch, None, None, dst_offset,
                         src_offset, stream is None), stream, blocking)


def copy3d(dst, src, *, width=None, height=None, depth=None, dst_pitch=None, src_pitch=None,
           dst_slice_pitch=None, src_slice_pitch=None, dst_offset=0, src_offset=0, stream=None,
           blocking=True):
    """`dst[...] = src` between arrays of three axes; or, given sizes, `depth` slices of `height` rows."""
    perform(request_from(3, dst, src, width, height, depth, dst_pitch, src_pitch, dst_slice_pitch,
                         src_slice_pitch, dst_offset, src_offset, stream is None), stream, blocking)


def plan(dst, src, *, nbytes=None, width=None, height=None, depth=None, dst_pitch=None, src_pitch=None,
         dst_slice_pitch=None, src_slice_pitch=None, dst_offset=0, src_offset=0, stream=None, blocking=True):
    """What a copy with these arguments would do. It raises as the copy would, and copies nothing."""
    ndim = (1 if width is height is dst_pitch is src_pitch is None else 2) if (
        depth is dst_slice_pitch is src_slice_pitch is None) else 3
    if ndim > 1 and nbytes is not None:
        raise TypeError(f"nbytes={nbytes!r} describes a linear copy; leave it out, or the other sizes")
    request = request_from(ndim, dst, src, nbytes if ndim == 1 else width, height, depth, dst_pitch,
                           src_pitch, dst_slice_pitch, src_slice_pitch, dst_offset, src_offset,
                           stream is None)
    if request.empty:
        return Plan(MemcpyKind.HOST_TO_HOST, "empty", None, 0, "there is nothing to copy")
    return explain(request, stream, blocking)


def synchronize():
    """Waits for memkind's copies in flight, and lets go of their operands."""
    wait_for_copies()


atexit.register(synchronize)  # or the interpreter would free memory that a GPU is still writing


cdef Memory _locate_first(Operand operand) except *:
    cdef Memory memory
    if operand.address < 0:
        raise InvalidCopyError(f"{operand.name} is out of range for an address; pass one from 0 to 2**63 - 1")
    locate(&memory, operand.address, operand.is_bare)
    return memory


cdef bint _locate_whole(Memory* memory, Operand operand, Address* low, Address* high) except -1:
    """False for an empty array, and for a bare address."""
    if not operand.extent(low, high):
        raise InvalidCopyError(f"{operand.name} reaches null or overflows; check its address and strides")
    if low[0] < high[0]:
        locate_range(memory, operand.name, low[0], high[0], False, operand.is_host_array)
    return low[0] < high[0]


def resolve_kind(dst, src):
    """The explicit kind for a copy from `src` to `dst`. Only device memory is on the device side."""
    cdef int dst_type = _locate_first(operand_from("dst", dst, False)).type
    cdef int src_type = _locate_first(operand_from("src", src, False)).type
    return KINDS[kind_between(dst_type, src_type)]


def classify(x):
    """What memory an address, or the first element of an array, refers to."""
    cdef Memory memory = _locate_first(operand_from("x", 0 if x is None else x, False))
    return PointerInfo(TYPES[memory.type], memory.device if memory.device >= 0 else None, memory.base or None,
                       memory.size or None, memory.host_address or None, memory.device_address or None)


def device_address(x, device=None):
    """The address that a kernel on `device` (default: the current GPU) must use for `x`."""
    cdef Visit visit
    cdef Address low = 0, high = 0, alias = 0
    cdef Operand operand = operand_from("x", x, False)
    cdef Memory whole, memory = _locate_first(operand)
    cdef Runtime owner = <Runtime>memory.runtime if memory.runtime else default_runtime()
    owner.require_own()
    gpu = owner.current_device() if device is None else integer("device", device)
    if gpu >= owner.device_count:
        raise InvalidCopyError(f"device={gpu}, but there are {owner.device_count} GPUs; count from 0")
    cdef bint is_partial = _locate_whole(&whole, operand, &low, &high) and whole.cpu_only
    if memory.type == MANAGED:
        return operand.address
    if memory.type == PINNED and not memory.from_hsa:
        if not is_partial:
            owner.enter(&visit, owner.context_of(gpu, 0), False)
            status = owner.api.host_alias(&alias, memory.host_address, 0)
            owner.check(owner.leave(&visit, status), owner.api.host_alias)
            return alias
        remedy = "it is only partly registered, so register it in one piece"
    elif operand.address and owner.reaches(gpu, operand.address, &memory):
        return operand.address
    elif memory.type == PAGEABLE:
        remedy = "pin it first, with memkind.pinned"
    else:
        remedy = "enable peer access, grant it access, or copy the data"
    kind = TYPES[memory.type].name.lower()
    raise InvalidCopyError(f"GPU {gpu} cannot reach the {kind} memory at {operand.address:#x}; {remedy}")


def runtime():
    """The runtime in use. Loads and initialises one if need be."""
    cdef Runtime found = default_runtime()
    return RuntimeInfo(found.platform, found.version, found.path, found.device_count)


def pinned(host_array):
    """Registers the parts of an array that are not pinned yet, yields the array, and unregisters them.

    Leaving the block waits for memkind's copies in flight.
    """
    return PinnedBlock(host_array)


@cython.final
cdef class PinnedBlock:
    """Compiled, so that no interrupt can fall between registering and the start of the `with` block."""

    cdef object array
    cdef list entries  # what each entry that has not been left has pinned

    def __cinit__(self, array):
        self.array, self.entries = array, []

    def __enter__(self):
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
        self.entries.append(pins)
        return self.array

    def __exit__(self, _type, _error, _traceback):
        try:
            wait_for_copies()
        finally:
            del self.entries[-1:]

    def __call__(self, function):
        """As a decorator, it pins the array during each call."""
        @functools.wraps(function)
        def pinning(*arguments, **keywords):
            with PinnedBlock(self.array):
                return function(*arguments, **keywords)
        return pinning


def configure(*, threads=None, staging_bytes=None, kernels=None):
    """Sets the most threads that one copy uses, the most pinned staging memory, and whether kernels are used.

    None keeps a value.
    """
    if kernels is not None and kernels not in (0, 1):
        raise TypeError(f"kernels={kernels!r} is no truth value; pass True or False")
    most_threads = tuning.threads if threads is None else integer("threads", threads, 1)
    budget = tuning.staging_bytes if staging_bytes is None else integer("staging_bytes", staging_bytes)
    new_threads, new_budget = most_threads != tuning.threads, budget != tuning.staging_bytes
    tuning.threads, tuning.staging_bytes = most_threads, budget
    tuning.kernels = tuning.kernels if kernels is None else kernels
    if new_threads:
        stop_threads()
    if new_budget:
        release_blocks()


def release_staging():
    """Frees memkind's staging memory and ends its threads. Both come back when a copy needs them."""
    release_blocks()
    stop_threads()


# For the doctor.

def kernel_state(int device):
    """("off", None), ("ready", None) or ("failed", why) for a GPU. It loads the kernels if they are on."""
    if not tuning.kernels:
        return "off", None
    failure = kernel_failure(device)
    return "failed" if failure else "ready", failure


# For the drop-ins.

def copy_as_native(dst, src, tuple box, stream, bint waits):
    """A copy between addresses that waits where the runtime's own call would, and also if `waits`."""
    width, height, depth, dst_pitch, src_pitch, dst_slice_pitch, src_slice_pitch = box
    perform_as_native(request_from(3, dst, src, width, height, depth, dst_pitch, src_pitch, dst_slice_pitch,
                                   src_slice_pitch, 0, 0, False), stream, waits)


def copy_if_plain(fail, dst, dst_pitch, src, src_pitch, width, height, kind, stream=...):
    """The same for a valid 2D call of plain integers. For any other, it changes no byte and returns False.

    If the runtime fails, it calls `fail(code, error)`.
    """
    if not (type(dst) is type(src) is type(dst_pitch) is type(src_pitch) is type(kind) is int
            and 0 <= kind <= DEFAULT_KIND and (stream is ... or type(stream) is int)):
        return False
    try:
        perform_as_native(request_from(2, dst, src, width, height, None, dst_pitch, src_pitch, None, None,
                                       0, 0, False), None if stream is ... else stream, not kind)
    except (InvalidCopyError, NoRuntimeError, TypeError):
        return False
    except RuntimeCallError as error:
        fail(error.code, error)
    return True


def check_range(str name, Address low, Address high):
    """The bounds check that every copy gets."""
    cdef Memory memory
    locate_range(&memory, name, low, high, True, False)


def wait_for(stream):
    """Waits for a stream, and leaves every capture valid. Raises UncapturableError if it is captured."""
    wait_for_stream(stream)
