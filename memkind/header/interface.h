/* memkind.h: HIP's memory copies and fills, right on every ROCm release.
 * Copyright (c) 2026 The memkind authors. SPDX-License-Identifier: MIT
 *
 * Copy this file into your project and include it. It is C99 and C++11 for GCC and Clang on Linux, and needs
 * no ROCm headers. Before glibc 2.34, link with -ldl. Any thread may call it.
 *
 * It calls the HIP runtime that the including library links, or else the first that the process has loaded.
 * It loads none. Names that end in an underscore are private, and may change.
 *
 * In memkind's repository, scripts/generate joins this file from the parts in memkind/header.
 */
#ifndef MEMKIND_HIP_COPIES_H
#define MEMKIND_HIP_COPIES_H

#define MEMKIND_VERSION @VERSION@ /* 10000 * major + 100 * minor + patch */

#if defined(__HIP_PLATFORM_NVIDIA__) || defined(__HIP_PLATFORM_NVCC__)
#error "memkind.h calls AMD's HIP runtime, which HIP's NVIDIA platform lacks. Use HIP's own copies there."
#endif

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

/* With MEMKIND_SHARED, the functions are only declared, and libmemkind-hip.so has them. */
#if defined(MEMKIND_SHARED) && defined(HIP_API_PER_THREAD_DEFAULT_STREAM)
#error "libmemkind-hip.so cannot follow HIP_API_PER_THREAD_DEFAULT_STREAM. Use the header alone."
#elif defined(MEMKIND_SHARED) && defined(__cplusplus)
#define MEMKIND_API_ extern "C"
#elif defined(MEMKIND_SHARED)
#define MEMKIND_API_ extern
#elif !defined(MEMKIND_API_)
#define MEMKIND_API_ static inline
#endif

/* ---- The interface. Each function returns a hipError_t: hipErrorNotInitialized if no HIP is loaded. ---- */

enum { MEMKIND_PAGEABLE, MEMKIND_PINNED, MEMKIND_DEVICE, MEMKIND_MANAGED };

/* What is unknown or absent is null, 0, or for `device`, -1. */
typedef struct memkind_pointer_info {
    int type, device;
    void *base;
    size_t size;
    void *host_address, *device_address;
} memkind_pointer_info;

/* hipMemcpy3DParms less its kind, for callers that have no ROCm headers. */
typedef struct memkind_pos { size_t x, y, z; } memkind_pos;
typedef struct memkind_pitched_ptr { void *ptr; size_t pitch, xsize, ysize; } memkind_pitched_ptr;
typedef struct memkind_extent { size_t width, height, depth; } memkind_extent;
typedef struct memkind_memcpy3d_parms {
    void *srcArray;
    memkind_pos srcPos;
    memkind_pitched_ptr srcPtr;
    void *dstArray;
    memkind_pos dstPos;
    memkind_pitched_ptr dstPtr;
    memkind_extent extent;
} memkind_memcpy3d_parms;

MEMKIND_API_ int memkind_classify(const void *address, memkind_pointer_info *info);

/* The explicit hipMemcpyKind. Only device memory is on the device side. */
MEMKIND_API_ int memkind_resolve_kind(const void *dst, const void *src, int *kind);

/* Each copy is HIP's call with that kind, and returns when that would: between two device buffers, a
 * blocking copy may return before it is done. One that leaves its allocation, or whose memory is not
 * mapped where it could run, gets hipErrorInvalidValue.
 * `parms` points to a hipMemcpy3DParms, whose kind is not read, or to a memkind_memcpy3d_parms. */
MEMKIND_API_ int memkind_memcpy(void *dst, const void *src, size_t size);
MEMKIND_API_ int memkind_memcpy_async(void *dst, const void *src, size_t size, void *stream);
MEMKIND_API_ int memkind_memcpy2d(void *dst, size_t dst_pitch, const void *src, size_t src_pitch,
                                  size_t width, size_t height);
MEMKIND_API_ int memkind_memcpy2d_async(void *dst, size_t dst_pitch, const void *src, size_t src_pitch,
                                        size_t width, size_t height, void *stream);
MEMKIND_API_ int memkind_memcpy3d(const void *parms);
MEMKIND_API_ int memkind_memcpy3d_async(const void *parms, void *stream);

/* `count` copies in no promised order, on any release. All are checked before one is made. */
MEMKIND_API_ int memkind_memcpy_batch_async(void *const *dsts, const void *const *srcs, const size_t *sizes,
                                            size_t count, void *stream);

/* HIP's memsets, with the same rules. A blocking one at the start of a device allocation may return early. */
MEMKIND_API_ int memkind_memset(void *dst, int value, size_t size);
MEMKIND_API_ int memkind_memset_async(void *dst, int value, size_t size, void *stream);
MEMKIND_API_ int memkind_memset2d(void *dst, size_t pitch, int value, size_t width, size_t height);
MEMKIND_API_ int memkind_memset2d_async(void *dst, size_t pitch, int value, size_t width, size_t height,
                                        void *stream);
MEMKIND_API_ int memkind_memset3d(memkind_pitched_ptr dst, int value, memkind_extent extent);
MEMKIND_API_ int memkind_memset3d_async(memkind_pitched_ptr dst, int value, memkind_extent extent,
                                        void *stream);

#ifndef MEMKIND_SHARED

#include "runtime.h"
#include "access.h"
#include "classify.h"
#include "corrections.h"
#include "reading.h"
#include "placing.h"
#include "judging.h"
#include "filling.h"
#include "sending.h"
#include "sending_fills.h"
#include "host_nodes.h"
#include "submitting.h"
#endif /* MEMKIND_SHARED */

#endif
