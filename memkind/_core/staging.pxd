from libc.stdint cimport int64_t

from memkind._core.plan cimport Transfer
from memkind._core.streams cimport Stream


cdef int64_t stage(Transfer transfer, Stream stream) except -1
