# cython: annotation_typing=False
"""Turns any array, address or stream into plain layouts and handles.

Only this step knows other libraries, and it imports none but NumPy. A library gives an address and a layout;
only the runtime says what the memory is.
"""

cimport cython
from cpython.buffer cimport (
    PyBUF_SIMPLE, PyBUF_STRIDES, PyBuffer_Release, PyObject_CheckBuffer, PyObject_GetBuffer)
from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.object cimport PyObject_GenericSetAttr
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from libc.math cimport frexp, ldexp, rint
from libc.stdint cimport INT64_MAX, int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free

from memkind._core.runtimes cimport DEVICE, NO_DEVICE, Memory, locate

cdef object byteorder, ctypes, islice, length_hint, modules, np, InvalidCopyError, Iterator, Sequence
cdef object StructError, attrgetter, methodcaller

import ctypes
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from operator import attrgetter, length_hint, methodcaller
from struct import Struct
from struct import error as StructError
from sys import byteorder, modules
from types import GetSetDescriptorType, MethodDescriptorType

import numpy as np

from memkind._core.errors import InvalidCopyError
from memkind._core.operands import slicing


cpdef int64_t integer(str name, object value, int64_t least=0) except? -1:
    """`value` as an int, or an error that names the argument."""
    cdef int overflow = 0
    if type(value) is not int:
        if type(value) is bool or not PyIndex_Check(value):
            raise TypeError(f"{name}={value!r} is a {type(value).__name__}; pass an integer")
        value = PyNumber_Index(value)
    cdef int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow)
    if overflow or number < least:
        raise InvalidCopyError(f"{name}={value} is out of range; pass a value from {least} to 2**63 - 1")
    return number


@cython.final
@cython.no_gc
@cython.freelist(32)
cdef class Operand:
    """An array, or a bare address. `owner` and `export` keep the memory alive. `dtype` is None if not known.

    `is_host_array`, `is_known_writable`: its library vouches that the CPU can read it, and write it.
    `is_gpu_array`: its library puts GPU work on it, even if it lies in ordinary memory.
    `stream`, or `stream_on(device)`: the library's stream for it, or None. `device`: that stream's GPU.
    `must_complete`: its library cannot be made to wait for the copy, so the call must.
    `note_write(owners)`: tells its library that they have been written.
    `is_converted`: `owner` is the result of its `__array__`.
    `refusal`: why it cannot be copied, though it can be asked about.
    """

    cdef tuple shape(self):
        return tuple([self.lengths[axis] for axis in range(self.ndim)])

    cdef bint extent(self, Address* low, Address* high) noexcept:
        """The lowest address, and one past the highest. False if they leave the address space."""
        cdef Layout layout
        layout.start[DST], layout.width, layout.ndim = self.address, self.itemsize, self.ndim
        for axis in range(self.ndim):
            layout.axes[axis] = Axis(self.lengths[axis], [self.strides[axis], 0])
            layout.width *= self.lengths[axis] > 0
        low[0] = high[0] = self.address
        return not layout.width or span(&layout, DST, low, high)


cdef inline Operand _new_operand(str name, object owner):
    cdef Operand operand = Operand.__new__(Operand)
    operand.name, operand.owner, operand.device = name, owner, NO_DEVICE
    return operand


cdef Operand _bare_address(str name, object address, object owner):
    cdef int overflow = 0
    cdef Operand operand = _new_operand(name, owner)
    operand.is_bare = True
    operand.address = PyLong_AsLongLongAndOverflow(address, &overflow)  # -1 on overflow, refused when used
    return operand


cdef int _describe(Operand operand, address, shape, strides, itemsize, int64_t stride_unit) except -1:
    """Takes Python's numbers. `strides` count `stride_unit` bytes; None means C order."""
    cdef int axis
    cdef tuple lengths = _first(shape, MOST_AXES + 1)
    cdef tuple steps = None if strides is None else _first(strides, MOST_AXES + 1)
    if len(lengths) > MOST_AXES or steps is not None and len(steps) != len(lengths):
        raise InvalidCopyError(
            f"{operand.name} has shape {lengths} and strides {steps}; give one stride an axis, and at most "
            f"{MOST_AXES} axes")
    try:
        operand.address, operand.itemsize, operand.ndim = address, itemsize, len(lengths)
        for axis in range(operand.ndim):
            operand.lengths[axis], operand.strides[axis] = lengths[axis], 0 if steps is None else steps[axis]
    except OverflowError:
        raise _impossible(operand.name, lengths) from None
    return _scale_strides(operand, 0 if steps is None else stride_unit)


cdef int _scale_strides(Operand operand, int64_t unit) except -1:
    """Turns the strides into bytes. With a `unit` of 0, they become those of C order."""
    cdef int axis
    cdef int64_t packed = operand.itemsize
    for axis in reversed(range(operand.ndim)):
        if not unit:
            operand.strides[axis] = packed
        if operand.lengths[axis] < 0 or (
                multiply_overflows(operand.strides[axis], unit, &operand.strides[axis]) if unit
                else multiply_overflows(packed, operand.lengths[axis], &packed)):
            raise _impossible(operand.name, operand.shape())
    return 0


cdef object _impossible(str name, tuple shape):
    return InvalidCopyError(
        f"{name}, of shape {shape}, has an address or strides which no array can have; check its producer")


cdef int64_t _contiguous_bytes(Operand operand) noexcept:
    """The length of a C- or Fortran-contiguous array, else -1."""
    cdef int64_t nbytes = 0
    cdef int index, axis, fortran
    for axis in range(operand.ndim):
        if not operand.lengths[axis]:
            return 0
    for fortran in range(2):
        nbytes = operand.itemsize
        for index in range(operand.ndim):
            axis = index if fortran else operand.ndim - 1 - index
            if (operand.lengths[axis] > 1 and operand.strides[axis] != nbytes
                    or multiply_overflows(nbytes, operand.lengths[axis], &nbytes)):
                break
        else:
            return nbytes
    return -1


include "iterables.pxi"
include "view.pxi"
include "dtypes.pxi"
include "dlpack.pxi"
include "tensors.pxi"
include "protocols.pxi"
include "request.pxi"
include "values.pxi"
include "entries.pxi"
