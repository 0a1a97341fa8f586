from libc.stdint cimport int64_t

from memkind._core.backend cimport Memory
from memkind._core.operand cimport Operand


cpdef Memory locate(int64_t address, bint wake)
cpdef Memory locate_operand(Operand operand)
cpdef Memory locate_range(Operand operand, int64_t low, int64_t high)
