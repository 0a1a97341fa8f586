from memkind._core.backend cimport Runtime


cdef list known_runtimes()
cdef bint rescan() except -1
cdef bint is_usable(Runtime runtime, bint wake) except -1
cpdef Runtime default_runtime()
