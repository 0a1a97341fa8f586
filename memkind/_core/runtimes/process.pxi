# What the dynamic linker and the kernel know about this process.

cdef extern from "<link.h>" nogil:
    struct dl_phdr_info:
        const char* dlpi_name
        unsigned long long dlpi_adds
    int dl_iterate_phdr(int (*visit)(dl_phdr_info*, size_t, void*) noexcept nogil, void* state)

cdef extern from "<dlfcn.h>" nogil:
    ctypedef struct Dl_info:
        const char* dli_fname
    int RTLD_NOW, RTLD_NOLOAD
    void* dlopen(const char* path, int flags)
    void* dlsym(void* library, const char* name)
    int dladdr(const void* address, Dl_info* info)
    int dlclose(void* library)

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_mutex_t:
        pass
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_atfork(void (*)() noexcept nogil, void (*)() noexcept nogil, void (*)() noexcept nogil)

cdef extern from "<sys/syscall.h>" nogil:
    """
    #include <linux/futex.h>
    #define ATOMIC_OR_ZERO FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)
    """
    long SYS_futex, FUTEX_WAKE_OP_PRIVATE, ATOMIC_OR_ZERO
    long syscall(long number, ...)

cdef enum:
    PAGE_BYTES = 4096  # the least that any platform has
    FORKED_WITHOUT_EXEC = 0x40  # among the flags in /proc/self/stat

cdef struct Names:
    char* text
    size_t length

cdef int fork_depth = 0  # 1 in a forked child, 2 in its child
cdef pthread_mutex_t linker_in_use  # a fork waits for it, or the child would find the linker locked for good


cdef void _before_fork() noexcept nogil:
    pthread_mutex_lock(&linker_in_use)


cdef void _after_fork_in_parent() noexcept nogil:
    pthread_mutex_unlock(&linker_in_use)


cdef void _after_fork_in_child() noexcept nogil:
    global fork_depth
    fork_depth += 1
    pthread_mutex_unlock(&linker_in_use)


pthread_atfork(_before_fork, _after_fork_in_parent, _after_fork_in_child)


cdef bint is_fork_with_one_thread() except -1:
    with open("/proc/self/stat", "rb") as stat:
        fields = stat.read().rpartition(b")")[2].split()
    flags, threads = int(fields[6]), int(fields[17])
    return flags & FORKED_WITHOUT_EXEC and threads == 1


cdef int _visit_libraries(int (*visit)(dl_phdr_info*, size_t, void*) noexcept nogil, void* state) noexcept:
    """Without the GIL, since a thread that holds the linker's lock may be waiting for it."""
    with nogil:
        pthread_mutex_lock(&linker_in_use)
        status = dl_iterate_phdr(visit, state)
        pthread_mutex_unlock(&linker_in_use)
    return status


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
    _visit_libraries(_read_count, &count)
    return count


cpdef list loaded_libraries():
    """The paths of the loaded libraries, in the order of loading."""
    cdef Names names = Names(NULL, 0)
    try:
        if _visit_libraries(_append_name, &names):
            raise MemoryError
        return [fsdecode(name) for name in names.text[:names.length].split(b"\0") if name]
    finally:
        free(names.text)


cdef bint is_writable(Address address) noexcept:
    """The kernel ORs the word with zero, atomically, so this changes nothing."""
    cdef int unwatched = 0
    return (syscall(SYS_futex, &unwatched, FUTEX_WAKE_OP_PRIVATE, 0, NULL, address & ~3, ATOMIC_OR_ZERO) >= 0
            or errno != EFAULT)
