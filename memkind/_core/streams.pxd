cimport cython
from libc.stdint cimport int64_t

from memkind._core.backend cimport Runtime


cdef class Event


@cython.final
cdef class Stream:
    cdef Runtime runtime
    cdef int device
    cdef int64_t context, handle, thread
    cdef object owner

    cdef bint is_same(self, Stream other) noexcept
    cdef bint is_capturing(self) except -1
    cdef int wait(self) except -1
    cdef Event record(self)
    cdef int follow(self, Stream other) except -1


@cython.final
cdef class Event:
    cdef Stream stream
    cdef int64_t handle
    cdef list spares

    cdef bint is_done(self) except -1
    cdef int poll(self) except -1
    cdef int wait(self) except -1


cdef Stream null_stream(Runtime runtime, int device)
cdef Stream stream_from(object value, Runtime runtime, int device)
