"""What the dynamic linker and the kernel know about this process."""

from libc.errno cimport EFAULT, errno
from libc.stdint cimport int64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, strlen

import os


cdef extern from "<link.h>" nogil:
    struct dl_phdr_info:
        const char* dlpi_name
        unsigned long long dlpi_adds
    int dl_iterate_phdr(int (*visit)(dl_phdr_info*, size_t, void*) noexcept nogil, void* state)

cdef extern from "<dlfcn.h>" nogil:
    ctypedef struct Dl_info:
        const char* dli_fname
    int dladdr(const void* address, Dl_info* info)

cdef extern from "<sys/syscall.h>" nogil:
    long SYS_rt_sigprocmask
    long syscall(long number, ...)

cdef struct Names:
    char* text
    size_t length


# Visitors run under the linker's lock, so they must never need the GIL, nor be awaited with it.
cdef int _read_count(dl_phdr_info* library, size_t _size, void* count) noexcept nogil:
    (<unsigned long long*>count)[0] = library.dlpi_adds
    return 1


cdef int _append_name(dl_phdr_info* library, size_t _size, void* state) noexcept nogil:
    cdef Names* names = <Names*>state
    cdef size_t length = strlen(library.dlpi_name) + 1
    cdef char* text = <char*>realloc(names.text, names.length + length)
    if text == NULL:
        return 1
    memcpy(text + names.length, library.dlpi_name, length)
    names.text = text
    names.length += length
    return 0


cdef unsigned long long load_count() noexcept:
    """Grows whenever a library is loaded."""
    cdef unsigned long long count = 0
    with nogil:
        dl_iterate_phdr(_read_count, &count)
    return count


def loaded_libraries():
    """The paths of the loaded libraries, in the order of loading."""
    cdef Names names = Names(NULL, 0)
    cdef int failed
    with nogil:
        failed = dl_iterate_phdr(_append_name, &names)
    try:
        if failed:
            raise MemoryError
        return [os.fsdecode(name) for name in names.text[:names.length].split(b"\0") if name]
    finally:
        free(names.text)


def library_at(int64_t address):
    """The path of the library that holds `address`, or None."""
    cdef Dl_info info
    cdef int found
    with nogil:
        found = dladdr(<void*>address, &info)
    return os.fsdecode(<bytes>info.dli_fname) if found else None


cdef bint is_readable(int64_t address) noexcept:
    """Whether the CPU can read `address`.

    The kernel reads a signal mask before it rejects the invalid action, so this changes nothing.
    """
    address &= ~7
    if address == 0:
        return False
    syscall(SYS_rt_sigprocmask, -1, address, NULL, <size_t>8)
    return errno != EFAULT
