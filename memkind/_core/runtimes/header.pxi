# The private parts of memkind.h that the engine calls.

from libc.stdint cimport uintptr_t

cdef extern from "memkind.h" nogil:
    enum:
        MEMKIND_NOT_SUPPORTED_, MEMKIND_HIDDEN_GPU_, MEMKIND_POOL_CHUNK_, MEMKIND_WRITE_
        MEMKIND_HSA_RESERVED_

    ctypedef struct memkind_attributes_:
        uintptr_t alias

    ctypedef struct memkind_memory_:
        int type, device
        uintptr_t base, size, host, alias
        int registered, hsa_type, is_virtual, is_unmapped
        uintptr_t seam

    ctypedef struct memkind_runtime_:
        int version, gpus
        int (*get_version)(int* number) noexcept nogil
        int (*get_last_error)() noexcept nogil
        int (*get_device)(int* device) noexcept nogil
        int (*set_device)(int device) noexcept nogil
        int (*attributes)(memkind_attributes_* found, uintptr_t address) noexcept nogil
        int (*attribute)(void* value, int attribute, uintptr_t address) noexcept nogil
        int (*stream_device)(uintptr_t stream) noexcept nogil

    const char* memkind_bind_(memkind_runtime_* hip, void* (*find)(void*, const char*) noexcept nogil,
                              void* library)
    int memkind_start_(memkind_runtime_* hip)
    int memkind_ask_hip_(const memkind_runtime_* hip, uintptr_t address, memkind_memory_* memory)
    int memkind_ask_hsa_(const memkind_runtime_* hip, uintptr_t address, memkind_memory_* memory)
    void memkind_correct_owner_(const memkind_runtime_* hip, memkind_memory_* memory)
    int memkind_grantee_(const memkind_runtime_* hip, int gpu, uintptr_t address)
    int memkind_access_(const memkind_runtime_* hip, int gpu, uintptr_t address)
    int memkind_user_(const memkind_runtime_* hip, int preferred, uintptr_t address)
    bint memkind_is_chunk_(const memkind_runtime_* hip, uintptr_t base, uintptr_t size)
    bint is_readable "memkind_is_readable_"(uintptr_t address)

cdef memkind_memory_ UNKNOWN_MEMORY = memkind_memory_(PAGEABLE, NO_DEVICE, 0, 0, 0, 0, 0, 0, 0, 0, 0)
