# What the doctor and the drop-ins need beyond the public functions.

cdef enum:
    DEFAULT_KIND = 4


def kernel_state(int device):
    """("off", None), ("ready", None) or ("failed", why) for a GPU. It loads the kernels if they are on."""
    with cython.critical_section(engine()):
        if not tuning.kernels:
            return "off", None
        failure = kernel_failure(device)
        return "failed" if failure else "ready", failure


def copy_as_native(dst, src, tuple box, stream, bint waits):
    """A copy between addresses that waits where the runtime's own call would, and also if `waits`."""
    with cython.critical_section(engine()):
        width, height, depth, dst_pitch, src_pitch, dst_slice_pitch, src_slice_pitch = box
        request = request_from(3, dst, src, width, height, depth, dst_pitch, src_pitch, dst_slice_pitch,
                               src_slice_pitch, 0, 0, False)
        perform_as_native(request, stream, waits)


def copy_if_plain(fail, dst, dst_pitch, src, src_pitch, width, height, kind, stream=...):
    """The same for a valid 2D call of plain integers. For any other, it changes no byte and returns False.

    If the runtime fails, it calls `fail(code, error)`.
    """
    if not (type(dst) is type(src) is type(dst_pitch) is type(src_pitch) is type(kind) is int
            and 0 <= kind <= DEFAULT_KIND and (stream is ... or type(stream) is int)):
        return False
    try:
        with cython.critical_section(engine()):
            request = request_from(2, dst, src, width, height, None, dst_pitch, src_pitch, None, None, 0, 0,
                                   False)
            perform_as_native(request, None if stream is ... else stream, not kind)
    except (InvalidCopyError, NoRuntimeError, TypeError):
        return False
    except RuntimeCallError as error:
        fail(error.code, error)
    return True


def check_range(str name, Address low, Address high, bint in_one_call):
    """The bounds check for a copy that is left to the runtime."""
    cdef Memory memory
    with cython.critical_section(engine()):
        locate_range(&memory, name, low, high, True, False)
        if in_one_call and is_in_parts(&memory):
            raise InvalidCopyError(
                f"{name} spans several registrations, which this call cannot; register it whole")


def wait_for(stream):
    """Waits for a stream, and leaves every capture valid. Raises UncapturableError if it is captured."""
    with cython.critical_section(engine()):
        wait_for_stream(stream)


def count_in(buffer):
    """Makes each later call add its bytes to the 64-bit word in a writable buffer."""
    with cython.critical_section(engine()):
        count_bytes_in(buffer)
