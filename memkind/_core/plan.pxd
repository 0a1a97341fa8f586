cimport cython
from libc.stdint cimport int64_t

from memkind._core.backend cimport Memory, Runtime
from memkind._core.layout cimport Layout

cdef enum Route:
    ON_CPU
    DIRECT
    STAGED
    RELAYED

cdef struct Conditions:
    bint blocking, capturing, overlapping, peers


@cython.final
cdef class Transfer:
    cdef Layout layout
    cdef Memory dst, src, owner
    cdef Route route
    cdef str reason
    cdef int64_t nbytes
    cdef bint overlapping, spread, waits

    cdef Transfer take(self, Route route, str reason, Memory owner)


cdef Transfer choose(const Layout* layout, Memory dst, Memory src, Runtime runtime, Conditions conditions)
