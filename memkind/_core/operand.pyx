"""One side of a copy, in the same form whichever library it came from."""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.long cimport PyLong_AsLongLongAndOverflow

from memkind._core.errors import InvalidCopyError


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Operand:
    """An array, or a `bare` address. `owner` keeps the memory alive; `dtype` is None if not known.

    `host_array`: its library vouches that the CPU can touch it, unless a runtime claims it.
    `current_stream(device)`: the library's stream for it and that stream's GPU, or None.
    `must_complete`: its library cannot be made to wait for the copy, so the call must.
    `on_write()`: tells its library that it has been written.
    `refusal`: why it cannot be copied, though it can be asked about.
    """

    def __init__(self, str name, owner, address, shape, strides, itemsize, dtype, int64_t stride_unit=1):
        """`strides` count `stride_unit` bytes; None means C order."""
        cdef int axis
        self.name, self.owner, self.dtype = name, owner, dtype
        if len(shape) > MOST_AXES or strides is not None and len(strides) != len(shape):
            raise InvalidCopyError(
                f"{name} has shape {shape} and strides {strides}; give one stride an axis, and at most "
                f"{MOST_AXES} axes")
        try:
            self.address, self.itemsize, self.ndim = address, itemsize, len(shape)
            for axis in reversed(range(self.ndim)):
                self.lengths[axis] = shape[axis]
                self.strides[axis] = itemsize if strides is None else strides[axis] * stride_unit
                if strides is None:
                    itemsize *= shape[axis]
                if self.lengths[axis] < 0:
                    raise OverflowError
        except OverflowError:
            raise InvalidCopyError(
                f"{name} has address {address:#x}, shape {tuple(shape)} and strides {strides}, which no "
                "array can have; check its producer") from None

    @property
    def shape(self):
        return tuple([self.lengths[axis] for axis in range(self.ndim)])

    def extent(self):
        """The lowest address, and one past the highest."""
        if 0 in self.shape:
            return self.address, self.address
        reaches = [<object>self.strides[axis] * (self.lengths[axis] - 1) for axis in range(self.ndim)]
        return (self.address + sum([reach for reach in reaches if reach < 0]),
                self.address + sum([reach for reach in reaches if reach > 0]) + self.itemsize)

    def reshape(self, shape):
        """For a C-contiguous operand."""
        self.__init__(self.name, self.owner, self.address, shape, None, self.itemsize, self.dtype)

    cdef int64_t contiguous_bytes(self) noexcept:
        """The length of a C- or Fortran-contiguous array, else -1."""
        cdef int64_t nbytes = 0
        cdef int index, axis
        cdef bint fortran
        for axis in range(self.ndim):
            if not self.lengths[axis]:
                return 0
        for fortran in range(2):
            nbytes = self.itemsize
            for index in range(self.ndim):
                axis = index if fortran else self.ndim - 1 - index
                if self.lengths[axis] > 1 and self.strides[axis] != nbytes:
                    break
                nbytes *= self.lengths[axis]
            else:
                return nbytes
        return -1


cpdef Operand bare_address(str name, object address, object owner):
    cdef int overflow = 0
    cdef Operand operand = Operand.__new__(Operand)
    operand.name, operand.owner, operand.bare = name, owner, True
    operand.address = PyLong_AsLongLongAndOverflow(address, &overflow)  # -1 on overflow, refused when used
    return operand


cpdef Operand numpy_array(str name, object array):
    """Asks for no format, since datetimes and other dtypes have none."""
    cdef Py_buffer view
    cdef int axis
    cdef Operand operand = Operand.__new__(Operand)
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    operand.name, operand.owner, operand.dtype, operand.host_array = name, array, array.dtype, True
    operand.address, operand.itemsize, operand.ndim = <int64_t>view.buf, view.itemsize, view.ndim
    operand.readonly = view.readonly
    for axis in range(view.ndim):
        operand.lengths[axis], operand.strides[axis] = view.shape[axis], view.strides[axis]
    PyBuffer_Release(&view)
    return operand
