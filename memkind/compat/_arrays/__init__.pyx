"""Takes over the array libraries' own transfers between the host and a GPU.

A hook has the arguments of the function that it stands before. It returns that function's result, or else
NotImplemented, and then the library makes the call. The hooks are compiled so that passing a call on costs
little, and so that no Python frame appears for a warning to blame or for torch.compile to trace.
"""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.object cimport PyObject
from libc.stdint cimport INT64_MAX, int64_t

from memkind._core.execution cimport is_idle, usable_threads
from memkind._core.planning cimport tuning
from memkind._core.runtimes cimport DEVICE, PAGEABLE, Address, Memory, engine, locate

cdef object copy, np, re, MemkindError
cdef bint is_hip

import functools
import inspect
import os
import re
import shutil
from types import BuiltinFunctionType, MethodDescriptorType, WrapperDescriptorType

import numpy as np

from memkind import MemkindError, copy

cdef tuple HOST_ARRAYS = (np.ndarray, np.memmap)

include "diverting.pxi"
include "cupy.pxi"
include "torch.pxi"


def hooks_for(module):
    """A `Hook` for each transfer of a library. Raises if the library is not as expected."""
    return {"cupy": _cupy_hooks, "torch": _torch_hooks, "safetensors.torch": _safetensors_hooks}[
        module.__name__](module)


cdef inline bint is_host_array(value) except -1:
    return type(value) is HOST_ARRAYS[0] or type(value) is HOST_ARRAYS[1]


cdef inline bint has_threads() noexcept:
    """That threshold is CUDA's. HIP has no measured one, but a lone thread can overlap nothing."""
    return usable_threads() >= min(tuning.taken_over_threads, 2 if is_hip else INT64_MAX)


cdef bint is_pageable(Address address) except -1:
    """A library already moves pinned memory at the link's rate."""
    cdef Memory memory
    with cython.critical_section(engine()):
        locate(&memory, address, False)
        return memory.type == PAGEABLE


cdef bint is_ready(Address on_gpu, bint waits, stream_handle) except -1:
    """Whether memkind, which always waits, can stand in for a call. It must not wait for earlier work where
    the library would not. Managed memory is left alone, since memkind's CPU would pull its pages to the host.
    """
    cdef Memory memory
    with cython.critical_section(engine()):
        locate(&memory, on_gpu, False)
        return memory.type == DEVICE and (waits or is_idle(stream_handle, &memory))


cdef int overwrite(dst, src, stream) except -1:
    """A signal handler cannot cut a library's copy short, so its exception waits for the last byte."""
    try:
        copy(dst, src, stream=stream)
    except MemkindError:
        raise
    except BaseException:
        copy(dst, src, stream=stream)
        raise
    return 0
