# memkind.h for Cython. Add memkind.get_include() to the extension's include_dirs. No function needs the GIL.

cdef extern from "memkind.h" nogil:
    enum:
        MEMKIND_PAGEABLE, MEMKIND_PINNED, MEMKIND_DEVICE, MEMKIND_MANAGED

    ctypedef struct memkind_pointer_info:
        int type, device
        void* base
        size_t size
        void* host_address
        void* device_address

    ctypedef struct memkind_pos:
        size_t x, y, z

    ctypedef struct memkind_pitched_ptr:
        void* ptr
        size_t pitch, xsize, ysize

    ctypedef struct memkind_extent:
        size_t width, height, depth

    ctypedef struct memkind_memcpy3d_parms:
        void* srcArray
        memkind_pos srcPos
        memkind_pitched_ptr srcPtr
        void* dstArray
        memkind_pos dstPos
        memkind_pitched_ptr dstPtr
        memkind_extent extent

    int memkind_classify(const void* address, memkind_pointer_info* info)
    int memkind_resolve_kind(const void* dst, const void* src, int* kind)
    int memkind_memcpy(void* dst, const void* src, size_t size)
    int memkind_memcpy_async(void* dst, const void* src, size_t size, void* stream)
    int memkind_memcpy2d(void* dst, size_t dst_pitch, const void* src, size_t src_pitch, size_t width,
                         size_t height)
    int memkind_memcpy2d_async(void* dst, size_t dst_pitch, const void* src, size_t src_pitch, size_t width,
                               size_t height, void* stream)
    int memkind_memcpy3d(const void* parms)
    int memkind_memcpy3d_async(const void* parms, void* stream)
    int memkind_memcpy_batch_async(void* const* dsts, const void* const* srcs, const size_t* sizes,
                                   size_t count, void* stream)
    int memkind_memset(void* dst, int value, size_t size)
    int memkind_memset_async(void* dst, int value, size_t size, void* stream)
    int memkind_memset2d(void* dst, size_t pitch, int value, size_t width, size_t height)
    int memkind_memset2d_async(void* dst, size_t pitch, int value, size_t width, size_t height, void* stream)
    int memkind_memset3d(memkind_pitched_ptr dst, int value, memkind_extent extent)
    int memkind_memset3d_async(memkind_pitched_ptr dst, int value, memkind_extent extent, void* stream)
