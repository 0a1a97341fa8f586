from memkind._core.arguments cimport Request


cdef object execute(Request request, object stream, bint blocking, bint dry)
