from memkind._core.streams cimport Stream


cdef int track(Stream stream, object operands) except -1
cdef int reap() except -1
