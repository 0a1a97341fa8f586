cimport cython

from memkind._core.backend cimport Memory, Runtime
from memkind._core.operand cimport Operand
from memkind._core.streams cimport Stream


@cython.final
cdef class Order:
    cdef tuple streams
    cdef Stream first
    cdef bint capturing

    cdef Stream on(self, Runtime runtime, int device)
    cdef int wait(self) except -1


cdef Order order_for(Operand dst, Memory dst_memory, Operand src, Memory src_memory, object stream)
