"""Holds the GIL while a thread that has none makes a copy."""

from memkind cimport MEMKIND_PINNED, memkind_classify, memkind_memcpy2d, memkind_pointer_info

cdef extern from "<pthread.h>" nogil:
    ctypedef unsigned long pthread_t
    int pthread_create(pthread_t*, void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)


cdef void* work(void* addresses) noexcept nogil:
    cdef memkind_pointer_info info
    cdef void** sides = <void**>addresses
    if memkind_classify(sides[1], &info) or info.type != MEMKIND_PINNED:
        return <void*>-1
    return <void*><size_t>memkind_memcpy2d(sides[0], 4, sides[1], 16, 4, 2)


def upload(size_t dst, size_t src):
    cdef pthread_t thread
    cdef void* status
    cdef size_t[2] addresses = [dst, src]
    pthread_create(&thread, NULL, work, addresses)
    pthread_join(thread, &status)
    return <size_t>status
