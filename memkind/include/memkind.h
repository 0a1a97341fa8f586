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

#define MEMKIND_VERSION 1100 /* 10000 * major + 100 * minor + patch */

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

/* ---- The runtime: finding it, and what its version gets wrong ---- */

/* Each quirk that C code names: its first and last HIP version (506 is 5.6). */
#define MEMKIND_QUIRKS_(X) \
    X(OLD_TYPE_NUMBERS, 0, 507) \
    X(PAGEABLE_QUERY_FAILS, 0, 507) \
    X(RANGE_SIZE_ZERO, 505, 505) \
    X(PARTITIONS_LOOK_ALIKE, 0, 601) \
    X(IPC_GPU_FORGOTTEN, 0, 600) \
    X(POOL_CHUNK_REPORTED, 700, 9999) \
    X(UNMAPPED_TAKEN_FOR_PAGEABLE, 602, 9999) \
    X(DEFAULT_KIND_OFFSET, 506, 600) \
    X(PITCH_TRUNCATED, 0, 507) \
    X(POSITION_MISCHECKED, 0, 507) \
    X(VOLUME_MISCHECKED, 507, 9999) \
    X(OVERRUN_ACCEPTED, 700, 9999) \
    X(EMPTY_COPY_REFUSED, 505, 600) \
    X(DEVICE_COPY_RETURNS_EARLY, 506, 9999) \
    X(PAGEABLE_COPY_UNORDERED, 0, 504) \
    X(PAGEABLE_SOURCE_READ_LATE, 700, 9999) \
    X(LEGACY_STREAM_CRASHES, 0, 602) \
    X(STREAMS_UNCHECKED, 0, 9999) \
    X(WRONG_GPU_RUNS_COPY, 0, 603) \
    X(PAGEABLE_COPY_ON_WRONG_GPU, 604, 9999) \
    X(PEER_STAGING_OVERRUNS, 604, 9999) \
    X(UPLOAD_ON_WRONG_GPU, 0, 601) \
    X(IPC_ATTACHED_AGAIN, 507, 9999) \
    X(IPC_LINEAR_COPY_CRASHES, 0, 507) \
    X(IPC_PEER_COPY_CRASHES, 507, 507) \
    X(PARTLY_REGISTERED_REFUSED, 0, 9999) \
    X(VMM_COPIES_LOST, 601, 601) \
    X(VMM_CHUNK_BOUNDS, 602, 9999) \
    X(VMM_COPY_ON_OTHER_GPU, 602, 9999) \
    X(VMM_FOLLOWS_OTHER_OPERAND, 602, 701) \
    X(VMM_BETWEEN_PEERS_CRASHES, 702, 9999) \
    X(HOST_COPY_CRASHES, 600, 601) \
    X(TALL_COPY_FAILS, 0, 9999) \
    X(HSA_MEMORY_MISREPORTED, 0, 9999) \
    X(UNALIGNED_MEMSET_OVERRUNS, 0, 502) \
    X(MEMSET_FILLS_ONE_ROW, 0, 507) \
    X(MEMSET_FILLS_ONE_ROW_AGAIN, 602, 701) \
    X(MANAGED_MEMSET_FILLS_ONE_ROW, 0, 503) \
    X(MEMSET_IGNORES_SLICE_PITCH, 0, 9999) \
    X(MEMSET_NARROW_PITCH_ACCEPTED, 0, 9999) \
    X(WIDE_MEMSET_OVERRUNS, 503, 9999) \
    X(WIDE_MEMSET_UNALIGNED, 0, 9999) \
    X(MEMSET_ON_WRONG_GPU, 0, 9999) \
    X(MEMSET_CHUNK_BOUNDS, 602, 9999) \
    X(MEMSET_NODE_MISCHECKED, 0, 9999) \
    X(MEMSET_NODE_WRONG, 0, 502) \
    X(MEMSET_UPDATE_REFUSED, 506, 9999) \
    X(CAPTURED_MEMSET_REFUSED, 0, 601) \
    X(CAPTURED_MEMSET_LOST, 0, 601) \
    X(CAPTURED_MEMSET_SLICES_WRONG, 602, 603) \
    X(CAPTURED_MEMSET_LOSES_ITEM_SIZE, 701, 9999) \
    X(PINNED_MEMSET_NODE_LOST, 604, 604) \
    X(PEER_COPY_IGNORES_STREAM, 701, 702) \
    X(PEER_COPY_UNORDERED, 0, 9999) \
    X(PEER_COPY_NOT_CAPTURED, 506, 9999) \
    X(BATCH_NOT_CAPTURED, 701, 9999) \
    X(BATCH_SOURCE_READ_LATE, 701, 9999) \
    X(CAPTURED_SYMBOL_UNCHECKED, 0, 9999) \
    X(SYMBOL_NODE_REFUSED, 0, 502) \
    X(DRIVER_NODE_FAILS, 601, 601) \
    X(DRIVER_NODE_ACCEPTS_NULL, 700, 9999) \
    X(DRIVER_NODE_ACCEPTS_NARROW_PITCH, 700, 9999) \
    X(HOST_NODE_REFUSED, 0, 9999) \
    X(PAGEABLE_NODE_NOT_SET, 506, 600) \
    X(DRIVER_DOWNLOAD_MISPLACED, 601, 601) \
    X(DRIVER_POINTERS_CONFUSED, 0, 504) \
    X(CAPTURED_UNIFIED_IS_DEVICE, 700, 9999) \
    X(CAPTURED_DRIVER_PITCH_WRONG, 0, 601) \
    X(DRIVER_3D_NOT_CAPTURED, 0, 9999) \
    X(CAPTURED_COPY_NEVER_RUNS, 604, 9999) \
    X(CAPTURED_EMPTY_MISHANDLED, 0, 9999) \
    X(CAPTURED_PAGEABLE_WRONG, 0, 9999) \
    X(CAPTURED_PAGEABLE_CRASHES, 0, 502) \
    X(CAPTURED_ON_OTHER_GPU, 0, 9999) \
    X(CAPTURED_ELSEWHERE_WRONG, 0, 9999) \
    X(CAPTURED_HOST_LINEAR, 700, 9999) \
    X(CAPTURED_HOST_COPY_UNORDERED, 604, 9999) \
    X(CAPTURED_HOST_LINEAR_UNORDERED, 0, 502)

#define MEMKIND_QUIRK_NUMBER_(name, first, last) MEMKIND_##name##_,
enum { MEMKIND_NO_QUIRK_, MEMKIND_QUIRKS_(MEMKIND_QUIRK_NUMBER_) MEMKIND_QUIRK_COUNT_ };

/* HIP's and HSA's numbers, and limits. */
enum {
    MEMKIND_INVALID_VALUE_ = 1, MEMKIND_OUT_OF_MEMORY_ = 2, MEMKIND_NOT_INITIALIZED_ = 3,
    MEMKIND_INVALID_DEVICE_ = 101, MEMKIND_NOT_SUPPORTED_ = 801,
    MEMKIND_TO_DEVICE_ = 1, MEMKIND_FROM_DEVICE_ = 2, MEMKIND_ON_DEVICE_ = 3, MEMKIND_DEFAULT_KIND_ = 4,
    MEMKIND_LEGACY_STREAM_ = 1, MEMKIND_PER_THREAD_STREAM_ = 2,
    MEMKIND_RANGE_START_ = 11, MEMKIND_UNTIMED_EVENT_ = 2, MEMKIND_READ_ = 1, MEMKIND_WRITE_ = 2,
    MEMKIND_HSA_POOL_ = 1, MEMKIND_HSA_GRAPHICS_ = 3, MEMKIND_HSA_IPC_ = 4, MEMKIND_HSA_RESERVED_ = 5,
    MEMKIND_HSA_VIRTUAL_ = 6,
    MEMKIND_HSA_AGENT_TYPE_ = 17, MEMKIND_HSA_PCI_LOCATION_ = 0xA006, MEMKIND_HSA_PCI_DOMAIN_ = 0xA00F,
    MEMKIND_NO_GPU_ = -1, MEMKIND_HIDDEN_GPU_ = -2, MEMKIND_MOST_GPUS_ = 128, MEMKIND_PAGE_ = 4096,
    MEMKIND_POOL_CHUNK_ = 32 << 20,  /* from 7.0, a pool maps its memory in these */
    MEMKIND_MOST_STAGED_ = 1 << 20,  /* to copy more pageable memory, HIP pins it */
    MEMKIND_PEER_STAGE_ = 4 << 20,   /* HIP's buffer between GPUs that are no peers */
    MEMKIND_MOST_ROWS_ = 1 << 19,    /* of one call: TALL_COPY_FAILS */
    MEMKIND_MOST_PITCH_ = 0x7FFFFFFC /* PITCH_TRUNCATED, and the limit of 3D and captured copies */
};

typedef struct { int type, device; uintptr_t alias, host; int is_managed, flags; } memkind_attributes_;
typedef struct { int bytes, type; uintptr_t base, host, size, user; uint64_t owner; } memkind_hsa_info_;
typedef struct { memkind_memcpy3d_parms parms; int kind; } memkind_call3d_;

#ifndef MEMKIND_MORE_ENTRY_POINTS_ /* the guard has some */
#define MEMKIND_MORE_ENTRY_POINTS_(X)
#endif

/* (member, symbol, parameters, whether every release has it) */
#define MEMKIND_ENTRY_POINTS_(X) \
    X(get_version, "hipRuntimeGetVersion", (int *), 1) \
    X(count_devices, "hipGetDeviceCount", (int *), 1) \
    X(get_last_error, "hipGetLastError", (void), 1) \
    X(get_device, "hipGetDevice", (int *), 1) \
    X(set_device, "hipSetDevice", (int), 1) \
    X(bus_id, "hipDeviceGetPCIBusId", (char *, int, int), 1) \
    X(can_access_peer, "hipDeviceCanAccessPeer", (int *, int, int), 1) \
    X(attributes, "hipPointerGetAttributes", (memkind_attributes_ *, uintptr_t), 1) \
    X(attribute, "hipPointerGetAttribute", (void *, int, uintptr_t), 1) \
    X(address_range, "hipMemGetAddressRange", (uintptr_t *, size_t *, uintptr_t), 1) \
    X(allocation_size, "hipMemPtrGetInfo", (uintptr_t, size_t *), 1) \
    X(stream_device, "hipGetStreamDeviceId", (uintptr_t), 1) \
    X(is_capturing, "hipStreamIsCapturing", (uintptr_t, int *), 1) \
    X(synchronize, "hipStreamSynchronize", (uintptr_t), 1) \
    X(wait_event, "hipStreamWaitEvent", (uintptr_t, void *, unsigned), 1) \
    X(create_event, "hipEventCreateWithFlags", (void **, unsigned), 1) \
    X(record_event, "hipEventRecord", (void *, uintptr_t), 1) \
    X(destroy_event, "hipEventDestroy", (void *), 1) \
    X(copy1d, "hipMemcpy", (uintptr_t, uintptr_t, size_t, int), 1) \
    X(copy1d_async, "hipMemcpyAsync", (uintptr_t, uintptr_t, size_t, int, uintptr_t), 1) \
    X(copy2d, "hipMemcpy2D", (uintptr_t, size_t, uintptr_t, size_t, size_t, size_t, int), 1) \
    X(copy2d_async, "hipMemcpy2DAsync", \
      (uintptr_t, size_t, uintptr_t, size_t, size_t, size_t, int, uintptr_t), 1) \
    X(copy3d, "hipMemcpy3D", (const memkind_call3d_ *), 1) \
    X(copy3d_async, "hipMemcpy3DAsync", (const memkind_call3d_ *, uintptr_t), 1) \
    X(fill8_async, "hipMemsetAsync", (uintptr_t, int, size_t, uintptr_t), 1) \
    X(fill16_async, "hipMemsetD16Async", (uintptr_t, int, size_t, uintptr_t), 1) \
    X(fill32_async, "hipMemsetD32Async", (uintptr_t, int, size_t, uintptr_t), 1) \
    X(fill2d_async, "hipMemset2DAsync", (uintptr_t, size_t, int, size_t, size_t, uintptr_t), 1) \
    X(fill3d_async, "hipMemset3DAsync", (memkind_pitched_ptr, int, memkind_extent, uintptr_t), 1) \
    X(launch_on_host, "hipLaunchHostFunc", (uintptr_t, void (*)(void *), void *), 0) \
    MEMKIND_MORE_ENTRY_POINTS_(X) \
    X(hsa_each_agent, "hsa_iterate_agents", (int (*)(uint64_t, void *), void *), 0) \
    X(hsa_access, "hsa_amd_vmem_get_access", (uintptr_t, int *, uint64_t), 0) \
    X(hsa_agent_info, "hsa_agent_get_info", (uint64_t, int, unsigned *), 0) \
    X(hsa_pointer_info, "hsa_amd_pointer_info", \
      (uintptr_t, memkind_hsa_info_ *, void *(*)(size_t), unsigned *, uint64_t **), 0)

#define MEMKIND_MEMBER_(member, symbol, parameters, required) int(*member) parameters;
typedef struct {
    MEMKIND_ENTRY_POINTS_(MEMKIND_MEMBER_)
    int version, gpus, all_are_peers;
    unsigned char has[MEMKIND_QUIRK_COUNT_]; /* by quirk */
    uint64_t agents[MEMKIND_MOST_GPUS_];     /* what HSA calls each GPU, or 0 */
} memkind_runtime_;

/* Calls nothing in HIP. Returns the name of an entry point that is missing, or null. */
static inline const char *memkind_bind_(memkind_runtime_ *hip, void *(*find)(void *, const char *),
                                        void *library) {
    void *found;
    memset(hip, 0, sizeof *hip);
#define MEMKIND_FIND_(member, symbol, parameters, required) \
    if (!(found = find(library, symbol)) && required) return symbol; \
    memcpy(&hip->member, &found, sizeof found);
    MEMKIND_ENTRY_POINTS_(MEMKIND_FIND_)
    return NULL;
}

/* A query that fails must not leave its error for the application to find. */
static inline int memkind_quietly_(const memkind_runtime_ *hip, int status) {
    if (status) hip->get_last_error();
    return status;
}

/* Has HIP itself refuse something, so that hipGetLastError agrees. */
static inline int memkind_refuse_(const memkind_runtime_ *hip) { return hip->get_version(NULL); }

static inline void memkind_set_version_(memkind_runtime_ *hip, int version) {
    const char *packets = getenv("DEBUG_CLR_GRAPH_PACKET_CAPTURE");
    hip->version = version;
#define MEMKIND_SET_QUIRK_(name, first, last) \
    hip->has[MEMKIND_##name##_] = first <= version && version <= last;
    MEMKIND_QUIRKS_(MEMKIND_SET_QUIRK_)
    if (packets && strcmp(packets, "true") && !atoi(packets)) hip->has[MEMKIND_PINNED_MEMSET_NODE_LOST_] = 0;
}

static inline int memkind_are_peers_(const memkind_runtime_ *hip, int gpu, int other) {
    int possible = gpu == other;
    if (!possible) memkind_quietly_(hip, hip->can_access_peer(&possible, gpu, other));
    return possible != 0;
}

typedef struct { const memkind_runtime_ *hip; unsigned domain, location; long rank; uint64_t agent; }
    memkind_agent_search_;

/* Where HIP's PCI address fits several agents, their rank decides: PARTITIONS_LOOK_ALIKE. */
static inline int memkind_match_agent_(uint64_t agent, void *of_search) {
    memkind_agent_search_ *search = (memkind_agent_search_ *)of_search;
    unsigned is_gpu = 0, domain = 0, location = 0;
    unsigned compared = search->hip->has[MEMKIND_PARTITIONS_LOOK_ALIKE_] ? 0xFFF8 : 0xFFFF;
    if (search->hip->hsa_agent_info(agent, MEMKIND_HSA_AGENT_TYPE_, &is_gpu) || !is_gpu) return 0;
    search->hip->hsa_agent_info(agent, MEMKIND_HSA_PCI_DOMAIN_, &domain);
    search->hip->hsa_agent_info(agent, MEMKIND_HSA_PCI_LOCATION_, &location);
    if ((!search->rank-- || !search->agent) && domain == search->domain &&
        !((location ^ search->location) & compared))
        search->agent = agent;
    return 0;
}

/* HIP numbers HSA's GPUs in their order, or as one of its variables lists them. */
static inline uint64_t memkind_find_agent_(const memkind_runtime_ *hip, int gpu) {
    memkind_agent_search_ search = {hip, 0, 0, gpu, 0};
    unsigned bus = 0, slot = 0;
    char text[32] = "";
    const char *list = getenv("HIP_VISIBLE_DEVICES");
    memkind_quietly_(hip, hip->bus_id(text, sizeof text, gpu));
    if (sscanf(text, "%x:%x:%x.%x", &search.domain, &bus, &slot, &search.location) != 4) return 0;
    search.location |= bus << 8 | slot << 3;
    if (!list || !*list) list = getenv("CUDA_VISIBLE_DEVICES");
    while (list && gpu--) list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL;
    if (list && *list) search.rank = strtol(list, NULL, 10);
    if (hip->hsa_each_agent && hip->hsa_agent_info) hip->hsa_each_agent(memkind_match_agent_, &search);
    return search.agent;
}

/* Initialises HIP. */
static inline int memkind_start_(memkind_runtime_ *hip) {
    int number = 0, status = hip->get_version(&number), gpu, peer;
    if (status) return status;
    memkind_set_version_(hip, number / 100000);
    memkind_quietly_(hip, hip->count_devices(&hip->gpus));
    hip->all_are_peers = 1;
    for (gpu = 0; gpu < hip->gpus && gpu < MEMKIND_MOST_GPUS_; gpu++) {
        hip->agents[gpu] = memkind_find_agent_(hip, gpu);
        for (peer = 0; peer < hip->gpus; peer++) hip->all_are_peers &= memkind_are_peers_(hip, gpu, peer);
    }
    return 0;
}

/* A started runtime for all threads. It takes no lock, which could deadlock with the linker's or a fork. */
typedef struct { int is_claimed, is_ready; memkind_runtime_ runtime; } memkind_shared_;

static inline const memkind_runtime_ *memkind_if_shared_(const memkind_shared_ *shared) {
    return __atomic_load_n(&shared->is_ready, __ATOMIC_ACQUIRE) ? &shared->runtime : NULL;
}

static inline const memkind_runtime_ *memkind_share_(memkind_shared_ *shared, const memkind_runtime_ *own) {
    if (!__atomic_exchange_n(&shared->is_claimed, 1, __ATOMIC_RELAXED)) {
        shared->runtime = *own;
        __atomic_store_n(&shared->is_ready, 1, __ATOMIC_RELEASE);
    }
    return own;
}

/* dl_iterate_phdr, which <link.h> declares only under _GNU_SOURCE. */
typedef struct { uintptr_t address; const char *name; } memkind_library_;
typedef struct { char text[4096]; } memkind_path_;
extern int memkind_each_library_(int (*)(const memkind_library_ *, size_t, memkind_path_ *),
                                 memkind_path_ *) __asm__("dl_iterate_phdr");

static inline int memkind_note_if_hip_(const memkind_library_ *library, size_t size, memkind_path_ *path) {
    const char *name = strstr(library->name, "libamdhip64"); /* wheels add a hash to it */
    return size && name && !strchr(name, '/') && snprintf(path->text, sizeof path->text, "%s", library->name);
}

/* The caller's runtime, or null. `own` holds it while another thread is storing the same. */
static inline const memkind_runtime_ *memkind_find_(memkind_runtime_ *own, int *status) {
    static memkind_shared_ shared;
    memkind_path_ path;
    void *library = NULL; /* RTLD_DEFAULT: what the caller's own calls would reach */
    if (memkind_if_shared_(&shared)) return &shared.runtime;
    if (!dlsym(library, "hipRuntimeGetVersion") && memkind_each_library_(memkind_note_if_hip_, &path))
        library = dlopen(path.text, RTLD_LAZY | RTLD_NOLOAD);
    *status = memkind_bind_(own, dlsym, library) ? (int)MEMKIND_NOT_INITIALIZED_ : memkind_start_(own);
    return *status ? NULL : memkind_share_(&shared, own);
}

/* ---- Questions for the layers below HIP: whose memory it is, and who can reach it ---- */

static inline memkind_hsa_info_ memkind_hsa_info_of_(const memkind_runtime_ *hip, uintptr_t address,
                                                     unsigned *count, uint64_t **agents) {
    memkind_hsa_info_ found = {sizeof found, 0, 0, 0, 0, 0, 0};
    if (hip->hsa_pointer_info && hip->hsa_pointer_info(address, &found, count ? malloc : NULL, count, agents))
        found.type = 0;
    return found;
}

/* HIP's number for an HSA agent. */
static inline int memkind_gpu_of_(const memkind_runtime_ *hip, uint64_t agent) {
    unsigned is_gpu = 1;
    int gpu;
    if (!agent) return MEMKIND_HIDDEN_GPU_;
    for (gpu = 0; gpu < hip->gpus && gpu < MEMKIND_MOST_GPUS_; gpu++)
        if (hip->agents[gpu] == agent) return gpu;
    hip->hsa_agent_info(agent, MEMKIND_HSA_AGENT_TYPE_, &is_gpu);
    return is_gpu ? MEMKIND_HIDDEN_GPU_ : MEMKIND_NO_GPU_;
}

/* `gpu` if it has been given access to an ordinary allocation, else the first GPU that was. */
static inline int memkind_grantee_(const memkind_runtime_ *hip, int gpu, uintptr_t address) {
    unsigned count = 0;
    uint64_t *agents = NULL;
    int found = MEMKIND_NO_GPU_;
    memkind_hsa_info_of_(hip, address, &count, &agents);
    while (count && (found = memkind_gpu_of_(hip, agents[count - 1]), gpu < 0 || found != gpu)) count--;
    free(agents);
    return found;
}

/* What a GPU may do with virtual memory, as MEMKIND_READ_ and MEMKIND_WRITE_. It is -1 for other memory.
 * HSA counts the byte after a mapping too, which is never an odd one. */
static inline int memkind_access_(const memkind_runtime_ *hip, int gpu, uintptr_t address) {
    int access = 0;
    if (!hip->hsa_access || gpu < 0 || gpu >= MEMKIND_MOST_GPUS_) return -1;
    return hip->hsa_access(address | 1, &access, hip->agents[gpu]) ? -1 : access;
}

/* A GPU for which virtual memory is mapped: `preferred`, if it is one. */
static inline int memkind_user_(const memkind_runtime_ *hip, int preferred, uintptr_t address) {
    int gpu = hip->gpus - 1;
    if (memkind_access_(hip, preferred, address) > 0) return preferred;
    while (gpu >= 0 && memkind_access_(hip, gpu, address) <= 0) gpu--;
    return gpu;
}

/* Whether a block of virtual memory is a whole chunk. A pool's allocations are only parts of one:
 * POOLS_LOOK_MAPPED. Before 7.2 HSA does not describe chunks, but they are at least whole pages. */
static inline int memkind_is_chunk_(const memkind_runtime_ *hip, uintptr_t base, uintptr_t size) {
    memkind_hsa_info_ found = memkind_hsa_info_of_(hip, base, NULL, NULL);
    return (base | size) % MEMKIND_PAGE_ == 0 && (found.type != MEMKIND_HSA_VIRTUAL_ || found.size == size);
}

extern long memkind_syscall_(long, ...) __asm__("syscall"); /* <unistd.h> hides it from strict C */

/* For the CPU. The kernel reads a signal mask before it rejects the invalid action, so nothing changes. */
static inline int memkind_is_readable_(uintptr_t address) {
    int before = errno, is_readable = address >= MEMKIND_PAGE_;
    memkind_syscall_(SYS_rt_sigprocmask, -1, address / 8 * 8, NULL, (size_t)8);
    is_readable &= errno != EFAULT;
    errno = before;
    return is_readable;
}

/* ---- What an address is, and the explicit kind. This is memkind's core. ----
 *
 * HIP is asked first, and its answer is read by its version. HSA is asked about memory that HIP does not
 * know. What neither knows is pageable. The kind of a copy follows from the types of its two sides.
 * Words in capitals, such as OLD_TYPE_NUMBERS, are faults that `memkind quirks` describes.
 */

typedef struct {
    int type, device;
    uintptr_t base, size;  /* of the allocation or the registration, if it is known */
    uintptr_t host, alias; /* the address as the CPU and as a GPU use it, or 0 */
    int registered;        /* pinned by hipHostRegister, and not allocated by HIP */
    int hsa_type;          /* set only for memory that HIP does not know */
    int is_virtual;        /* it is mapped chunk by chunk, and GPU by GPU */
    int is_unmapped;       /* it counts as pageable, but is only reserved */
    uintptr_t seam;        /* in a pool: if not 0, HIP takes the allocation to end here */
} memkind_memory_;

static inline int memkind_ask_about_ipc_(const memkind_runtime_ *, uintptr_t, memkind_memory_ *);
static inline void memkind_find_in_pool_(const memkind_runtime_ *, uintptr_t, memkind_memory_ *);
static inline void memkind_correct_owner_(const memkind_runtime_ *, memkind_memory_ *);

/* The side that a caller means. HIP then refuses unmapped memory, which as pageable it would read. */
static inline int memkind_meant_type_(const memkind_memory_ *memory) {
    return memory->is_unmapped ? (int)MEMKIND_DEVICE : memory->type;
}

/* Only device memory is on the device side. The four explicit kinds are these two bits. */
static inline int memkind_kind_between_(int dst_type, int src_type) {
    return (dst_type == MEMKIND_DEVICE ? MEMKIND_TO_DEVICE_ : 0) |
           (src_type == MEMKIND_DEVICE ? MEMKIND_FROM_DEVICE_ : 0);
}

/* The MEMKIND_ type for HIP's number, or -1. From HIP 6.0 the numbers are the same as ours. */
static inline int memkind_decode_type_(const memkind_runtime_ *hip, int number, int is_managed) {
    static const int before_6[] = {MEMKIND_PINNED, MEMKIND_DEVICE, -1, -1, MEMKIND_MANAGED};
    int is_old = hip->has[MEMKIND_OLD_TYPE_NUMBERS_], type;
    if (number < 0 || number > (is_old ? 4 : (int)MEMKIND_MANAGED)) return -1;
    type = is_old ? before_6[number] : number;
    return type >= 0 && is_managed ? MEMKIND_MANAGED : type;
}

/* Leaves `memory` as it is if HSA did not allocate the address. It gives no bounds of virtual memory, and
 * before 7.2 calls that reserved whether or not it is mapped. */
static inline int memkind_ask_hsa_(const memkind_runtime_ *hip, uintptr_t address, memkind_memory_ *memory) {
    memkind_hsa_info_ found = memkind_hsa_info_of_(hip, address, NULL, NULL);
    int is_virtual = found.type == MEMKIND_HSA_RESERVED_ || found.type == MEMKIND_HSA_VIRTUAL_;
    int user = is_virtual ? memkind_user_(hip, 0, address) : (int)MEMKIND_NO_GPU_;
    if (found.type == MEMKIND_HSA_RESERVED_ && user < 0) {
        memory->is_unmapped = !memkind_is_readable_(address);
        return 0;
    }
    if (!is_virtual && found.type != MEMKIND_HSA_POOL_ && found.type != MEMKIND_HSA_GRAPHICS_ &&
        found.type != MEMKIND_HSA_IPC_)
        return 0;
    memory->device = found.type == MEMKIND_HSA_RESERVED_ ? user : memkind_gpu_of_(hip, found.owner);
    memory->type = memory->device == MEMKIND_NO_GPU_ ? MEMKIND_PINNED : MEMKIND_DEVICE;
    memory->hsa_type = found.type, memory->is_virtual = is_virtual && memory->type == MEMKIND_DEVICE;
    if (!is_virtual) memory->base = found.base, memory->size = found.size;
    memory->alias = address, memory->host = memory->type == MEMKIND_PINNED ? address : 0;
    return memory->device == MEMKIND_HIDDEN_GPU_ ? MEMKIND_INVALID_DEVICE_ : 0;
}

/* A size of -1 marks the catch-all "arena", which stands for memory that HIP does not know. */
static inline int memkind_find_range_(const memkind_runtime_ *hip, uintptr_t address, uintptr_t *base,
                                      size_t *size) {
    return memkind_quietly_(hip, hip->has[MEMKIND_RANGE_SIZE_ZERO_] ? hip->allocation_size(address, size)
                                                                    : hip->address_range(base, size, address));
}

/* For registered and imported memory, whose base HIP gives as null: EXTERNAL_BASE_NULL. The other query
 * answers with a host address even for an alias, and otherwise with the current GPU's view. */
static inline int memkind_find_base_(const memkind_runtime_ *hip, uintptr_t address,
                                     const memkind_attributes_ *found, memkind_memory_ *memory) {
    uintptr_t start = 0;
    int status, current = 0, is_pinned = memory->type == MEMKIND_PINNED;
    int switches = !is_pinned && !hip->get_device(&current) && current != found->device;
    if (switches) hip->set_device(found->device);
    status = memkind_quietly_(hip, hip->attribute(&start, MEMKIND_RANGE_START_, address));
    if (switches) hip->set_device(current);
    memory->base = start + address - (is_pinned ? found->host : found->alias);
    return status;
}

/* Leaves `memory` as it is if HIP does not know the address. */
static inline int memkind_query_hip_(const memkind_runtime_ *hip, uintptr_t address,
                                     memkind_memory_ *memory) {
    memkind_attributes_ found;
    uintptr_t base = 0;
    size_t size = 0;
    int type, status = memkind_quietly_(hip, hip->attributes(&found, address));
    if (status == MEMKIND_INVALID_VALUE_ && hip->has[MEMKIND_PAGEABLE_QUERY_FAILS_]) return 0;
    if (status == MEMKIND_OUT_OF_MEMORY_) { /* HIP takes it for GPU 0's, which is no peer of its owner */
        const memkind_attributes_ of_chunk = {MEMKIND_DEVICE, 0, address, 0, 0, 0};
        if (!hip->has[MEMKIND_POOL_CHUNK_REPORTED_] || memkind_access_(hip, 0, address) < 0) {
            int hidden = memkind_ask_hsa_(hip, address, memory);
            return memory->hsa_type || memory->is_unmapped ? hidden : status;
        }
        found = of_chunk, status = 0;
    }
    if (status) return status;
    type = memkind_decode_type_(hip, found.type, found.is_managed);
    if (type < 0) return MEMKIND_NOT_SUPPORTED_;
    if (type == MEMKIND_PAGEABLE) return 0;
    if ((status = memkind_find_range_(hip, address, &base, &size)) != 0 || size > INTPTR_MAX) return status;
    memory->type = type, memory->device = found.device, memory->base = base, memory->size = size;
    memory->registered = type == MEMKIND_PINNED && !base;
    memory->host = type == MEMKIND_PINNED ? found.host : type == MEMKIND_MANAGED ? address : 0;
    memory->alias = type == MEMKIND_PINNED ? found.alias : address;
    memory->is_virtual = type == MEMKIND_DEVICE && memkind_access_(hip, found.device, address) >= 0;
    return base ? 0 : memkind_find_base_(hip, address, &found, memory);
}

static inline int memkind_ask_hip_(const memkind_runtime_ *hip, uintptr_t address, memkind_memory_ *memory) {
    int status = memkind_ask_about_ipc_(hip, address, memory) ? 0 : memkind_query_hip_(hip, address, memory);
    memkind_find_in_pool_(hip, address, memory);
    return status;
}

static inline int memkind_locate_(const memkind_runtime_ *hip, uintptr_t address, memkind_memory_ *memory) {
    const memkind_memory_ pageable = {MEMKIND_PAGEABLE, MEMKIND_NO_GPU_, 0, 0, address, 0, 0, 0, 0, 0, 0};
    int status;
    *memory = pageable;
    if (!address || !hip->gpus) return 0;
    status = memkind_ask_hip_(hip, address, memory);
    return status || memory->type != MEMKIND_PAGEABLE ? status : memkind_ask_hsa_(hip, address, memory);
}

static inline int memkind_find_memory_(const void *address, memkind_memory_ *memory) {
    memkind_runtime_ own;
    int status = 0;
    const memkind_runtime_ *hip = memkind_find_(&own, &status);
    if (!hip) return status ? status : (int)MEMKIND_NOT_INITIALIZED_;
    status = memkind_locate_(hip, (uintptr_t)address, memory);
    if (!status) memkind_correct_owner_(hip, memory);
    return status;
}

MEMKIND_API_ int memkind_classify(const void *address, memkind_pointer_info *info) {
    memkind_memory_ memory;
    int status = info ? memkind_find_memory_(address, &memory) : (int)MEMKIND_INVALID_VALUE_;
    if (status) return status;
    info->type = memory.type, info->device = memory.device, info->size = memory.size;
    info->base = (void *)memory.base;
    info->host_address = (void *)memory.host, info->device_address = (void *)memory.alias;
    return 0;
}

MEMKIND_API_ int memkind_resolve_kind(const void *dst, const void *src, int *kind) {
    memkind_memory_ to, from;
    int status = kind ? memkind_find_memory_(dst, &to) : (int)MEMKIND_INVALID_VALUE_;
    if (!status) status = memkind_find_memory_(src, &from);
    if (!status) *kind = memkind_kind_between_(memkind_meant_type_(&to), memkind_meant_type_(&from));
    return status;
}

/* ---- Where HIP's answer about device memory is wrong, or asking does harm ---- */

/* HIP forgets on which GPU an IPC handle was opened, and a query then attaches it again: IPC_GPU_FORGOTTEN.
 * That GPU is the first for which HIP had the memory mapped. Returns whether the address is such memory. */
static inline int memkind_ask_about_ipc_(const memkind_runtime_ *hip, uintptr_t address,
                                         memkind_memory_ *memory) {
    uintptr_t base = 0;
    size_t size = 0;
    if (!hip->has[MEMKIND_IPC_GPU_FORGOTTEN_] || hip->gpus < 2) return 0;
    if (memkind_hsa_info_of_(hip, address, NULL, NULL).type != MEMKIND_HSA_IPC_) return 0;
    if (memkind_find_range_(hip, address, &base, &size) || size > INTPTR_MAX) return 0; /* HSA's own */
    memory->device = memkind_grantee_(hip, MEMKIND_NO_GPU_, address);
    memory->type = MEMKIND_DEVICE, memory->size = size, memory->host = 0, memory->alias = address;
    memory->base = base ? base : memkind_hsa_info_of_(hip, address, NULL, NULL).base;
    return 1;
}

static inline int memkind_is_like_pool_chunk_(const memkind_memory_ *memory) {
    return memory->size == MEMKIND_POOL_CHUNK_ && memory->base % MEMKIND_PAGE_ == 0 && !memory->device &&
           memory->is_virtual;
}

static inline int memkind_is_allocation_of_(const memkind_runtime_ *hip, uintptr_t probe, uintptr_t address,
                                            memkind_memory_ *found) {
    memset(found, 0, sizeof *found);
    return probe && !memkind_query_hip_(hip, probe, found) && found->is_virtual &&
           address - found->base < found->size && !memkind_is_like_pool_chunk_(found);
}

/* Past a seam of a pool, HIP answers with the chunk: POOL_CHUNK_REPORTED. It knows the allocation in the
 * chunk where that starts. A long one is far to walk, so the last that was found nearby is tried first. */
static inline void memkind_find_in_pool_(const memkind_runtime_ *hip, uintptr_t address,
                                         memkind_memory_ *memory) {
    static uintptr_t hints[64];
    uintptr_t *hint = &hints[(address >> 30) % 64], seam = memory->base;
    memkind_memory_ found;
    if (!hip->has[MEMKIND_POOL_CHUNK_REPORTED_] || !memkind_is_like_pool_chunk_(memory)) return;
    if (!memkind_is_allocation_of_(hip, __atomic_load_n(hint, __ATOMIC_RELAXED), address, &found)) {
        for (; !memkind_is_allocation_of_(hip, seam - 1, address, &found); seam = found.base)
            if (!memkind_is_like_pool_chunk_(&found) || found.base + found.size != seam) return;
        __atomic_store_n(hint, found.base, __ATOMIC_RELAXED);
    }
    found.alias = address, found.seam = memory->base + memory->size;
    *memory = found;
}

/* HIP gives some memory of other GPUs to GPU 0: OWNER_MISREPORTED. */
static inline void memkind_correct_owner_(const memkind_runtime_ *hip, memkind_memory_ *memory) {
    memkind_hsa_info_ found;
    int owner;
    if (memory->type != MEMKIND_DEVICE || memory->device != 0 || hip->gpus < 2 || memory->is_virtual) return;
    found = memkind_hsa_info_of_(hip, memory->alias, NULL, NULL);
    if (found.type != MEMKIND_HSA_POOL_ && found.type != MEMKIND_HSA_GRAPHICS_) return;
    owner = memkind_gpu_of_(hip, found.owner);
    if (owner > 0 && memkind_grantee_(hip, 0, memory->alias) != 0) memory->device = owner;
}

/* ---- What a call means, and the place for the verdict on it ---- */

typedef struct {
    uintptr_t pointer, address; /* as given, and of the first byte. Null for a texture array */
    size_t pitch, slice;
    int is_array;
    memkind_memory_ memory;
} memkind_side_;

enum { MEMKIND_AVOIDED_ = 1, MEMKIND_REFUSED_, MEMKIND_LEFT_ };

typedef struct {
    /* The call */
    int axes, kind, blocking, is_node;
    uintptr_t stream;
    memkind_side_ dst, src;
    size_t width, height, depth;
    const memkind_memcpy3d_parms *parms;
    int is_malformed; /* it is for HIP to refuse, or its meaning differs between releases */
    int is_one_call;  /* it cannot be cut, or moved to another GPU */
    unsigned item;    /* the bytes in a fill's item, or 0 for a copy */
    uint32_t pattern; /* a fill's first four bytes */
    /* The verdict */
    unsigned char faults[MEMKIND_QUIRK_COUNT_]; /* by quirk: what becomes of it, if it touches this copy */
    int fault_count, left_count; /* of those that are avoided or refused, and of the others */
    int overruns, is_refused, stream_gpu, gpu;
    int by_rows, linear_rows; /* one call a row; such a call is 1D */
    int on_host;              /* it is captured as a host function */
    int is_cut;               /* at the seams of virtual memory, although HIP would take it whole */
} memkind_copy_;

/* sum + count * step, or SIZE_MAX. */
static inline size_t memkind_advance_(size_t sum, size_t count, size_t step) {
    int overflows = __builtin_mul_overflow(count, step, &step) || __builtin_add_overflow(sum, step, &sum);
    return overflows ? SIZE_MAX : sum;
}

static inline uintptr_t memkind_end_(const memkind_copy_ *copy, const memkind_side_ *side) {
    uintptr_t last_slice = memkind_advance_(side->address, copy->depth - 1, side->slice);
    return memkind_advance_(memkind_advance_(last_slice, copy->height - 1, side->pitch), 1, copy->width);
}

static inline int memkind_is_empty_(const memkind_copy_ *copy) {
    return !copy->width || !copy->height || !copy->depth;
}

static inline int memkind_is_dense_(const memkind_copy_ *copy) {
    size_t bytes = copy->width * copy->height * copy->depth;
    return memkind_end_(copy, &copy->dst) - copy->dst.address == bytes &&
           memkind_end_(copy, &copy->src) - copy->src.address == bytes;
}

/* A pitch or a number of rows of 0 means tightly packed. */
static inline void memkind_place_(memkind_copy_ *copy, memkind_side_ *side, uintptr_t pointer,
                                  memkind_pos at, size_t pitch, size_t rows) {
    side->pointer = pointer;
    side->pitch = pitch ? pitch : copy->width;
    side->slice = memkind_advance_(0, side->pitch, pitch && rows ? rows : copy->height);
    side->address = memkind_advance_(memkind_advance_(pointer, at.z, side->slice), at.y, side->pitch);
    side->address = memkind_advance_(side->address, 1, at.x);
    copy->is_malformed |= !pointer || side->pitch < copy->width || (rows && rows < copy->height);
}

static inline void memkind_read_2d_(memkind_copy_ *copy, int axes, uintptr_t dst, size_t dst_pitch,
                                    uintptr_t src, size_t src_pitch, size_t width, size_t height) {
    const memkind_pos origin = {0, 0, 0};
    memset(copy, 0, sizeof *copy);
    copy->axes = axes, copy->width = width, copy->height = height, copy->depth = 1;
    memkind_place_(copy, &copy->dst, dst, origin, dst_pitch, 0);
    memkind_place_(copy, &copy->src, src, origin, src_pitch, 0);
    copy->dst.pitch = dst_pitch, copy->src.pitch = src_pitch;
    copy->is_malformed |= !dst_pitch || !src_pitch;
}

static inline void memkind_read_side_(memkind_copy_ *copy, memkind_side_ *side, const void *array,
                                      memkind_pos at, memkind_pitched_ptr given) {
    memkind_place_(copy, side, (uintptr_t)given.ptr, at, given.pitch, given.ysize);
    side->is_array = array != NULL;
    copy->is_malformed |= array || given.xsize > given.pitch || at.x > side->pitch - copy->width ||
                          (given.ysize && at.y > given.ysize - copy->height);
}

static inline void memkind_read_3d_(memkind_copy_ *copy, const memkind_memcpy3d_parms *parms) {
    memset(copy, 0, sizeof *copy);
    copy->axes = 3, copy->parms = parms;
    copy->width = parms->extent.width, copy->height = parms->extent.height, copy->depth = parms->extent.depth;
    memkind_read_side_(copy, &copy->dst, parms->dstArray, parms->dstPos, parms->dstPtr);
    memkind_read_side_(copy, &copy->src, parms->srcArray, parms->srcPos, parms->srcPtr);
}

/* Notes that a fault touches a copy and is avoided, if this release has it. Returns whether it does. */
static inline int memkind_note_(const memkind_runtime_ *hip, memkind_copy_ *copy, int quirk) {
    if (hip->has[quirk]) copy->faults[quirk] = MEMKIND_AVOIDED_, copy->fault_count++;
    return hip->has[quirk];
}

static inline void memkind_note_refusal_(const memkind_runtime_ *hip, memkind_copy_ *copy, int quirk) {
    if (memkind_note_(hip, copy, quirk)) copy->faults[quirk] = MEMKIND_REFUSED_, copy->is_refused = 1;
}

static inline void memkind_note_left_(const memkind_runtime_ *hip, memkind_copy_ *copy, int quirk) {
    if (hip->has[quirk]) copy->faults[quirk] = MEMKIND_LEFT_, copy->left_count++;
}

static inline int memkind_is_captured_(const memkind_runtime_ *hip, const memkind_copy_ *copy) {
    int state = copy->is_node;
    if (copy->stream) memkind_quietly_(hip, hip->is_capturing(copy->stream, &state));
    return state != 0;
}

/* For a copy that a graph may crash on. Curing its other faults would only take away HIP's refusal. */
static inline void memkind_leave_to_hip_(const memkind_runtime_ *hip, memkind_copy_ *copy, int reason) {
    int quirk;
    for (quirk = 0; quirk < MEMKIND_QUIRK_COUNT_; quirk++)
        if (copy->faults[quirk] || quirk == reason) memkind_note_left_(hip, copy, quirk);
    copy->fault_count = 0, copy->is_malformed = 1;
}

/* ---- Which GPU runs a copy. HIP's choice may be one that cannot reach the memory ---- */

/* Before 7.2, HIP files virtual memory under every GPU, as it does host memory. */
static inline int memkind_is_everywhere_(const memkind_memory_ *memory) {
    return memory->type != MEMKIND_DEVICE || memory->is_virtual;
}

/* The GPU on which HIP runs a copy of virtual memory that it is given on a stream of `gpu`. */
static inline int memkind_runner_(const memkind_runtime_ *hip, const memkind_copy_ *copy, int gpu,
                                  int is_linear) {
    const memkind_memory_ *dst = &copy->dst.memory, *src = &copy->src.memory;
    int follows = hip->has[MEMKIND_VMM_FOLLOWS_OTHER_OPERAND_];
    int owner = (dst->type == MEMKIND_DEVICE ? dst : src)->device;
    if (!is_linear && hip->has[MEMKIND_WRONG_GPU_RUNS_COPY_]) return gpu;
    if (dst->type == MEMKIND_PAGEABLE || src->type == MEMKIND_PAGEABLE)
        return follows && is_linear ? owner : gpu;
    if (dst->device == src->device) return owner;
    if (!follows) return is_linear || dst->type == src->type ? gpu : owner;
    if (gpu != src->device && memkind_is_everywhere_(dst)) return src->device;
    return gpu != dst->device && memkind_is_everywhere_(src) ? dst->device : gpu;
}

static inline int memkind_is_ipc_(const memkind_runtime_ *hip, const memkind_side_ *side) {
    int type = memkind_hsa_info_of_(hip, side->pointer, NULL, NULL).type;
    return type == MEMKIND_HSA_IPC_ || type == MEMKIND_HSA_GRAPHICS_; /* the latter if it came as a dma-buf */
}

/* `hopes` counts on HIP to map a peer's virtual memory. It does from 7.2, unless peer access is enabled. */
static inline int memkind_reaches_(const memkind_runtime_ *hip, const memkind_copy_ *copy, int gpu,
                                   const memkind_side_ *side, int is_linear, int hopes) {
    int owner = side->memory.device, need = side == &copy->dst ? MEMKIND_WRITE_ : MEMKIND_READ_;
    if (side->memory.type != MEMKIND_DEVICE) return 1;
    if (side->memory.is_virtual) {
        int access = memkind_access_(hip, gpu, side->pointer);
        if (access > 0 || !hopes || gpu == owner) return access > 0 && (access & need);
        if (is_linear) return copy->dst.memory.type == copy->src.memory.type;
    }
    return gpu == owner || is_linear || (memkind_are_peers_(hip, gpu, owner) && !memkind_is_ipc_(hip, side));
}

static inline int memkind_can_run_(const memkind_runtime_ *hip, const memkind_copy_ *copy, int gpu,
                                   int is_linear, int hopes) {
    return memkind_reaches_(hip, copy, gpu, &copy->dst, is_linear, hopes) &&
           memkind_reaches_(hip, copy, gpu, &copy->src, is_linear, hopes);
}

/* Whether `memkind_runner_` was seen to be right. If not, a copy is never refused, and only moves from a GPU
 * that cannot run it to one that can. */
static inline int memkind_knows_runner_(const memkind_runtime_ *hip) {
    return hip->version < 700 || hip->version == 702;
}

/* Settles on a GPU's stream and a form of call, if HIP would then run the copy where it can work. */
static inline int memkind_try_gpu_(const memkind_runtime_ *hip, memkind_copy_ *copy, int gpu, int is_linear,
                                   int hopes) {
    if (gpu < 0 || !memkind_can_run_(hip, copy, memkind_runner_(hip, copy, gpu, is_linear), is_linear, hopes))
        return 0;
    if (!memkind_knows_runner_(hip) && !memkind_can_run_(hip, copy, gpu, is_linear, hopes)) return 0;
    copy->gpu = gpu;
    if (is_linear != copy->linear_rows) copy->by_rows = copy->is_cut = 1, copy->linear_rows = is_linear;
    return 1;
}

/* The operands' GPUs come first, since a first use of any other takes time and memory there. */
static inline int memkind_try_gpus_(const memkind_runtime_ *hip, memkind_copy_ *copy, int is_linear) {
    int gpu = 0;
    if (memkind_try_gpu_(hip, copy, copy->gpu, is_linear, 0) ||
        memkind_try_gpu_(hip, copy, copy->src.memory.device, is_linear, 0) ||
        memkind_try_gpu_(hip, copy, copy->dst.memory.device, is_linear, 0))
        return 1;
    while (gpu < hip->gpus && !memkind_try_gpu_(hip, copy, gpu, is_linear, 0)) gpu++;
    return gpu < hip->gpus;
}

static inline int memkind_needs_mapping_(const memkind_runtime_ *hip, const memkind_copy_ *copy) {
    return hip->has[MEMKIND_VMM_COPY_ON_OTHER_GPU_] &&
           (copy->dst.memory.is_virtual || copy->src.memory.is_virtual);
}

/* A copy of virtual memory needs a GPU that has a mapping. With none, it is refused. */
static inline void memkind_place_virtual_(const memkind_runtime_ *hip, memkind_copy_ *copy) {
    int is_linear = copy->linear_rows, hopes = !hip->has[MEMKIND_VMM_FOLLOWS_OTHER_OPERAND_];
    int runner = memkind_runner_(hip, copy, copy->gpu, is_linear), may_work;
    int fault_of_mapping = !hopes && runner != copy->gpu ? MEMKIND_VMM_FOLLOWS_OTHER_OPERAND_
                                                         : MEMKIND_VMM_COPY_ON_OTHER_GPU_;
    int fault_in_graph = is_linear ? MEMKIND_CAPTURED_ON_OTHER_GPU_ : MEMKIND_CAPTURED_ELSEWHERE_WRONG_;
    if (memkind_can_run_(hip, copy, runner, is_linear, 0)) {
        /* From 6.4, a graph keeps a 1D copy on its own GPU, and does not wait for another that has moved. */
        if (runner != copy->gpu && hip->version >= 604 &&
            !(is_linear && memkind_can_run_(hip, copy, copy->gpu, 1, 0)) && memkind_is_captured_(hip, copy))
            memkind_leave_to_hip_(hip, copy, fault_in_graph);
        return;
    }
    if (!memkind_knows_runner_(hip) && memkind_can_run_(hip, copy, copy->gpu, is_linear, 0)) return;
    may_work = memkind_can_run_(hip, copy, runner, is_linear, hopes);
    if (memkind_is_captured_(hip, copy)) { /* a graph may be launched on any GPU, and after a mapping */
        if (may_work) memkind_note_left_(hip, copy, MEMKIND_VMM_BETWEEN_PEERS_CRASHES_);
        else memkind_leave_to_hip_(hip, copy, fault_in_graph);
        if (fault_of_mapping == MEMKIND_VMM_FOLLOWS_OTHER_OPERAND_)
            memkind_note_left_(hip, copy, fault_of_mapping);
    } else if (memkind_try_gpus_(hip, copy, is_linear)) {
        memkind_note_(hip, copy, fault_of_mapping);
    } else if (may_work) {
        memkind_note_left_(hip, copy, MEMKIND_VMM_BETWEEN_PEERS_CRASHES_);
    } else if (memkind_try_gpus_(hip, copy, !is_linear) || memkind_try_gpu_(hip, copy, copy->gpu, 1, hopes)) {
        memkind_note_(hip, copy, fault_of_mapping);
    } else if (memkind_knows_runner_(hip)) {
        memkind_note_refusal_(hip, copy, fault_of_mapping);
    } else {
        memkind_note_left_(hip, copy, fault_of_mapping);
    }
}

/* The fault, if HIP would run a copy on `gpu`, which cannot reach the ordinary device memory of `side`. */
static inline int memkind_judge_gpu_(const memkind_runtime_ *hip, const memkind_copy_ *copy, int is_linear,
                                     const memkind_side_ *side) {
    const memkind_side_ *other = side == &copy->dst ? &copy->src : &copy->dst;
    int gpu = copy->gpu, owner = side->memory.device, stays = hip->has[MEMKIND_WRONG_GPU_RUNS_COPY_];
    int is_between_gpus = other->memory.type == MEMKIND_DEVICE && other->memory.device != owner;
    int is_pageable = other->memory.type == MEMKIND_PAGEABLE;
    if (side->memory.type != MEMKIND_DEVICE || owner == gpu) return MEMKIND_NO_QUIRK_;
    if (is_linear) {
        int is_upload = side == &copy->dst && other->memory.type != MEMKIND_DEVICE && !is_pageable;
        if (hip->has[MEMKIND_IPC_LINEAR_COPY_CRASHES_] && !is_between_gpus && memkind_is_ipc_(hip, side))
            return MEMKIND_IPC_LINEAR_COPY_CRASHES_;
        if (hip->has[MEMKIND_UPLOAD_ON_WRONG_GPU_] && is_upload && owner == 0 &&
            (memkind_grantee_(hip, gpu, side->pointer) != gpu || memkind_is_ipc_(hip, side)))
            return MEMKIND_UPLOAD_ON_WRONG_GPU_;
    } else if (stays || is_pageable || is_between_gpus) {
        if (hip->has[MEMKIND_IPC_ATTACHED_AGAIN_] && memkind_is_ipc_(hip, side))
            return MEMKIND_IPC_ATTACHED_AGAIN_;
        if ((stays || is_pageable) && !memkind_are_peers_(hip, gpu, owner))
            return stays ? MEMKIND_WRONG_GPU_RUNS_COPY_ : MEMKIND_PAGEABLE_COPY_ON_WRONG_GPU_;
    }
    return MEMKIND_NO_QUIRK_;
}

/* Between GPUs that are no peers, HIP puts a small copy's rows in its buffer where they lie in their
 * allocation. A large copy it sends by rows, and so does the header, since a piece of one may be small. */
static inline void memkind_avoid_stage_(const memkind_runtime_ *hip, memkind_copy_ *copy) {
    const memkind_side_ *dst = &copy->dst, *src = &copy->src;
    if (!hip->has[MEMKIND_PEER_STAGING_OVERRUNS_] || copy->axes == 1) return;
    if (dst->memory.type != src->memory.type ||
        memkind_end_(copy, src) - src->memory.base <= MEMKIND_PEER_STAGE_ ||
        memkind_are_peers_(hip, dst->memory.device, src->memory.device))
        return;
    copy->by_rows = copy->linear_rows = 1;
    if (src->slice <= MEMKIND_PEER_STAGE_ / copy->depth)
        memkind_note_(hip, copy, MEMKIND_PEER_STAGING_OVERRUNS_);
}

/* HIP refuses such a copy whole, but would capture its pieces, and crash on them: CAPTURED_ON_OTHER_GPU. */
static inline int memkind_is_cut_out_of_reach_(const memkind_runtime_ *hip, const memkind_copy_ *copy) {
    int owner = (copy->dst.memory.type == MEMKIND_DEVICE ? &copy->dst : &copy->src)->memory.device;
    if (!copy->faults[MEMKIND_PARTLY_REGISTERED_REFUSED_] || owner == copy->gpu) return 0;
    return ((copy->axes == 1 && hip->version >= 604) || !memkind_are_peers_(hip, copy->gpu, owner)) &&
           memkind_is_captured_(hip, copy);
}

static inline int memkind_is_elsewhere_(const memkind_copy_ *copy, const memkind_side_ *side) {
    return side->memory.type == MEMKIND_DEVICE && side->memory.device != copy->gpu;
}

/* The fault, if a graph on the copy's GPU cannot be trusted with a call on another GPU's memory. */
static inline int memkind_judge_graph_(const memkind_runtime_ *hip, const memkind_copy_ *copy,
                                       int is_linear) {
    const memkind_side_ *far = memkind_is_elsewhere_(copy, &copy->src) ? &copy->src : &copy->dst;
    const memkind_memory_ *other = far == &copy->src ? &copy->dst.memory : &copy->src.memory;
    int is_on_device = other->type == MEMKIND_DEVICE;
    int moves = is_on_device ? other->device == far->memory.device : other->type != MEMKIND_PAGEABLE;
    int is_unreachable = memkind_judge_gpu_(hip, copy, is_linear, &copy->src) ||
                         memkind_judge_gpu_(hip, copy, is_linear, &copy->dst);
    if (is_linear) { /* from 6.4 it runs on the graph's GPU, which HIP has given no access */
        if (moves && hip->version >= 604)
            is_unreachable |= memkind_grantee_(hip, copy->gpu, far->pointer) != copy->gpu;
        if (is_unreachable) return MEMKIND_CAPTURED_ON_OTHER_GPU_;
        return moves && hip->version < 506 ? (int)MEMKIND_CAPTURED_ELSEWHERE_WRONG_ : (int)MEMKIND_NO_QUIRK_;
    }
    if (is_unreachable || !memkind_are_peers_(hip, copy->gpu, far->memory.device) ||
        (moves && hip->version >= 604 && !(is_on_device && copy->kind == MEMKIND_ON_DEVICE_)))
        return MEMKIND_CAPTURED_ELSEWHERE_WRONG_;
    return moves && hip->version >= 700 ? (int)MEMKIND_CAPTURED_ON_OTHER_GPU_ : (int)MEMKIND_NO_QUIRK_;
}

/* A captured copy cannot move to another GPU, but it may be safe as 1D calls, or as a 2D one. */
static inline void memkind_place_captured_(const memkind_runtime_ *hip, memkind_copy_ *copy) {
    int is_linear = copy->axes == 1, fault = memkind_judge_graph_(hip, copy, is_linear);
    if (!fault) return;
    copy->kind = memkind_kind_between_(copy->dst.memory.type, copy->src.memory.type);
    if (memkind_judge_graph_(hip, copy, !is_linear)) memkind_leave_to_hip_(hip, copy, fault);
    else if (memkind_note_(hip, copy, fault)) copy->by_rows = 1, copy->linear_rows = !is_linear;
}

/* Moves a copy to the owner of memory that is out of reach. Only 1D copies cross between any two GPUs. */
static inline void memkind_choose_gpu_(const memkind_runtime_ *hip, memkind_copy_ *copy) {
    const memkind_side_ *side = &copy->src, *other = &copy->dst;
    int is_linear = copy->axes == 1, fault;
    if (memkind_needs_mapping_(hip, copy)) {
        memkind_place_virtual_(hip, copy);
        return;
    }
    if (!memkind_is_elsewhere_(copy, side) && !memkind_is_elsewhere_(copy, other)) return;
    memkind_avoid_stage_(hip, copy);
    if (memkind_is_captured_(hip, copy)) {
        memkind_place_captured_(hip, copy);
        return;
    }
    if (!(fault = memkind_judge_gpu_(hip, copy, is_linear, side))) {
        side = &copy->dst, other = &copy->src;
        fault = memkind_judge_gpu_(hip, copy, is_linear, side);
    }
    if (!fault || !memkind_note_(hip, copy, fault)) return;
    copy->gpu = side->memory.device;
    if (memkind_judge_gpu_(hip, copy, is_linear, other)) copy->by_rows = copy->linear_rows = 1;
}

/* ---- Which faults touch a copy ---- */

/* From 7.0, HIP's check of a 2D or 3D call forgets the pointer's offset. */
static inline int memkind_accepts_overrun_(const memkind_runtime_ *hip, const memkind_copy_ *copy,
                                           const memkind_side_ *side) {
    return hip->has[MEMKIND_OVERRUN_ACCEPTED_] && copy->axes > 1 &&
           memkind_end_(copy, side) - side->pointer <= side->memory.size;
}

/* Whether a side stays in its allocation. Adjacent registrations count as one, and so do VMM chunks, if
 * the copy can be cut where they meet. HIP itself refuses a call that leaves a chunk. */
static inline int memkind_is_in_bounds_(const memkind_runtime_ *hip, memkind_copy_ *copy,
                                        const memkind_side_ *side) {
    memkind_memory_ block = side->memory;
    uintptr_t end = memkind_end_(copy, side);
    int is_unbroken = 1; /* a GPU finds all the registrations at the first one's addresses, as with SVM */
    int is_cut = copy->axes > 1 && !copy->is_one_call && !copy->item;
    if (block.seam && end > block.seam && is_cut) memkind_note_(hip, copy, MEMKIND_POOL_CHUNK_REPORTED_);
    /* In a field of 32 bits, a negative pitch is a long one, which the copy would follow. */
    if (block.type == MEMKIND_PAGEABLE && side->pitch > INT32_MAX && !copy->is_malformed)
        return memkind_is_readable_(end - 1);
    if (!block.size || end <= block.base + block.size) return 1;
    if (copy->dst.pitch < copy->width || copy->src.pitch < copy->width) return 1; /* HIP's own error */
    while (block.registered && side->memory.host == side->pointer) {
        uintptr_t seam = block.base + block.size;
        if (end <= seam && copy->is_one_call) return is_unbroken && memkind_accepts_overrun_(hip, copy, side);
        if (end <= seam) return memkind_note_(hip, copy, MEMKIND_PARTLY_REGISTERED_REFUSED_);
        if (memkind_locate_(hip, seam, &block) || block.host != seam || !block.registered) {
            copy->faults[MEMKIND_PARTLY_REGISTERED_REFUSED_] = MEMKIND_REFUSED_; /* it may be meant */
            return 0;
        }
        is_unbroken &= block.alias - seam == side->memory.alias - side->pointer ||
                       (end - 1) / MEMKIND_PAGE_ == (seam - 1) / MEMKIND_PAGE_;
    }
    while (block.is_virtual && memkind_is_chunk_(hip, block.base, block.size)) {
        uintptr_t seam = block.base + block.size;
        if (end <= seam) {
            if (is_cut) memkind_note_(hip, copy, MEMKIND_VMM_CHUNK_BOUNDS_);
            return 1;
        }
        if (memkind_locate_(hip, seam, &block) || block.base != seam) break;
    }
    return 0;
}

/* Whether HIP would move a captured host copy to the GPU under which a side was allocated. */
static inline int memkind_leaves_graph_(const memkind_runtime_ *hip, const memkind_copy_ *copy, int known) {
    int dst = copy->dst.memory.device, src = copy->src.memory.device;
    int stays = copy->axes == 1 ? known == 2 && hip->version < 700 : known == 1;
    return hip->has[MEMKIND_CAPTURED_HOST_COPY_UNORDERED_] && !stays &&
           ((dst >= 0 && dst != copy->gpu) || (src >= 0 && src != copy->gpu));
}

/* The faults of copies that have no device memory. Each has a form of call that avoids it. */
static inline void memkind_choose_host_form_(const memkind_runtime_ *hip, memkind_copy_ *copy) {
    const memkind_side_ *dst = &copy->dst, *src = &copy->src;
    int known = (dst->memory.type != MEMKIND_PAGEABLE) + (src->memory.type != MEMKIND_PAGEABLE);
    int is_locked = known == 1 || dst->memory.registered || src->memory.registered;
    int is_linear = copy->axes == 1, is_odd = (dst->pitch | src->pitch) % 4 != 0;
    int captured = memkind_is_captured_(hip, copy);
    if (captured && !known) memkind_note_left_(hip, copy, MEMKIND_CAPTURED_PAGEABLE_CRASHES_);
    if (captured && memkind_leaves_graph_(hip, copy, known))
        copy->on_host = memkind_note_(hip, copy, MEMKIND_CAPTURED_HOST_COPY_UNORDERED_);
    if (captured && known && is_linear && copy->gpu && hip->has[MEMKIND_CAPTURED_HOST_LINEAR_UNORDERED_]) {
        memkind_note_(hip, copy, MEMKIND_CAPTURED_HOST_LINEAR_UNORDERED_), copy->linear_rows = copy->kind = 0;
    } else if (captured && !known && !is_linear) {
        if (memkind_is_dense_(copy) && dst->address == dst->pointer && src->address == src->pointer) return;
        memkind_note_(hip, copy, MEMKIND_CAPTURED_PAGEABLE_WRONG_);
        copy->by_rows = copy->linear_rows = 1, copy->kind = MEMKIND_DEFAULT_KIND_;
    } else if (captured && is_linear && hip->has[MEMKIND_CAPTURED_HOST_LINEAR_]) {
        int stays = dst->memory.device == src->memory.device && (!known || dst->memory.device == copy->gpu);
        if (known == 1 ? copy->kind : stays) return;
        memkind_note_(hip, copy, MEMKIND_CAPTURED_HOST_LINEAR_);
        copy->linear_rows = known == 1, copy->kind = known == 1 ? MEMKIND_DEFAULT_KIND_ : 0;
    } else if (is_locked && (is_linear ? known == 2 || copy->width > MEMKIND_MOST_STAGED_ : is_odd)) {
        if (!memkind_note_(hip, copy, MEMKIND_HOST_COPY_CRASHES_)) return;
        copy->by_rows = 1, copy->linear_rows = 0;
        if (is_linear) copy->kind = known == 2 ? MEMKIND_TO_DEVICE_ : 0; /* it waits as a 1D call would */
    }
}

/* Finds what the stream and the pointers are. Returns an error if that cannot be told. */
static inline int memkind_survey_(const memkind_runtime_ *hip, memkind_copy_ *copy) {
    int status = memkind_locate_(hip, copy->dst.pointer, &copy->dst.memory);
    if (copy->item) copy->src.memory = copy->dst.memory;
    else if (!status) status = memkind_locate_(hip, copy->src.pointer, &copy->src.memory);
    /* A thread has no GPU before its first query. Without any GPU, this is what fails. */
    if (!status && (!hip->gpus || !copy->dst.pointer)) status = hip->get_device(&copy->gpu);
    if (status) return status;
    if (copy->stream == MEMKIND_LEGACY_STREAM_)
        copy->stream = 0, memkind_note_(hip, copy, MEMKIND_LEGACY_STREAM_CRASHES_);
    /* This is the one call that looks a handle up before it follows it: STREAMS_UNCHECKED. */
    if ((copy->gpu = copy->stream_gpu = hip->stream_device(copy->stream)) < 0) {
        memkind_note_left_(hip, copy, MEMKIND_STREAMS_UNCHECKED_);
        return MEMKIND_INVALID_VALUE_;
    }
    /* Among peers, an owner matters only where another GPU than the first is involved. */
    if (!hip->all_are_peers || copy->gpu || copy->dst.memory.device > 0 || copy->src.memory.device > 0)
        memkind_correct_owner_(hip, &copy->dst.memory), memkind_correct_owner_(hip, &copy->src.memory);
    if (copy->dst.is_array || copy->dst.memory.is_unmapped) copy->dst.memory.type = MEMKIND_DEVICE;
    if (copy->src.is_array || copy->src.memory.is_unmapped) copy->src.memory.type = MEMKIND_DEVICE;
    if (!memkind_is_empty_(copy) &&
        (memkind_end_(copy, &copy->dst) == SIZE_MAX || memkind_end_(copy, &copy->src) == SIZE_MAX))
        copy->is_malformed = 1; /* such as by a negative pitch */
    return 0;
}

/* Returns whether a side is unmapped. A graph may find it mapped by its launch. */
static inline int memkind_judge_unmapped_(const memkind_runtime_ *hip, memkind_copy_ *copy) {
    if (!copy->dst.memory.is_unmapped && !copy->src.memory.is_unmapped) return 0;
    if (memkind_is_captured_(hip, copy))
        memkind_leave_to_hip_(hip, copy, MEMKIND_UNMAPPED_TAKEN_FOR_PAGEABLE_);
    else memkind_note_refusal_(hip, copy, MEMKIND_UNMAPPED_TAKEN_FOR_PAGEABLE_);
    return 1;
}

/* Adds the faults that no kind avoids, and chooses the GPU and the form of the calls. */
static inline void memkind_judge_(const memkind_runtime_ *hip, memkind_copy_ *copy) {
    const memkind_side_ *dst = &copy->dst, *src = &copy->src;
    copy->linear_rows = copy->axes == 1;
    if (memkind_is_empty_(copy)) {
        if (copy->is_one_call) return;
        if (copy->axes == 3 && (!dst->pointer || !src->pointer)) return; /* as HIP documents */
        if (memkind_is_captured_(hip, copy)) memkind_note_(hip, copy, MEMKIND_CAPTURED_EMPTY_MISHANDLED_);
        if (copy->axes == 2 && copy->is_malformed) memkind_note_(hip, copy, MEMKIND_EMPTY_COPY_REFUSED_);
        return;
    }
    if (memkind_judge_unmapped_(hip, copy)) return;
    if (copy->is_malformed && (dst->pitch | src->pitch) > INTPTR_MAX) {
        memkind_note_refusal_(hip, copy, MEMKIND_PITCH_TRUNCATED_);
        /* A later release's driver-style call follows a negative pitch between single rows, and is right. */
        if (copy->axes == 3 && !copy->parms && copy->height == 1) return;
    }
    copy->is_one_call |= copy->is_malformed;
    copy->overruns = !memkind_is_in_bounds_(hip, copy, dst) || !memkind_is_in_bounds_(hip, copy, src);
    if (copy->overruns || copy->is_one_call || dst->memory.hsa_type || src->memory.hsa_type) return;
    if (copy->height * copy->depth > MEMKIND_MOST_ROWS_) memkind_note_(hip, copy, MEMKIND_TALL_COPY_FAILS_);
    if (!memkind_kind_between_(dst->memory.type, src->memory.type)) memkind_choose_host_form_(hip, copy);
    else if (memkind_is_cut_out_of_reach_(hip, copy)) memkind_leave_to_hip_(hip, copy, MEMKIND_NO_QUIRK_);
    else memkind_choose_gpu_(hip, copy);
}

/* ---- Which faults touch a fill. It is read as a copy whose one side stands for both ---- */

/* `rows` is the distance between slices. HIP does not read it if the rows have no gaps. */
static inline void memkind_read_fill_(memkind_copy_ *fill, int axes, uintptr_t dst, size_t pitch, size_t rows,
                                      memkind_extent extent, unsigned item, uint32_t value) {
    const memkind_pos origin = {0, 0, 0};
    memset(fill, 0, sizeof *fill);
    fill->axes = axes, fill->width = extent.width, fill->height = extent.height, fill->depth = extent.depth;
    if (extent.depth == 1 || (pitch == extent.width && rows < extent.height)) rows = 0;
    memkind_place_(fill, &fill->dst, dst, origin, pitch, rows);
    fill->is_malformed |= !pitch || extent.width % item;
    fill->src = fill->dst, fill->item = item;
    fill->pattern = item == 1 ? (value & 0xFF) * 0x01010101 : item == 2 ? (value & 0xFFFF) * 0x10001 : value;
}

static inline uint32_t memkind_rotate_(uint32_t pattern, size_t bytes) {
    unsigned bits = (unsigned)(bytes % 4 * 8);
    return bits ? pattern >> bits | pattern << (32 - bits) : pattern;
}

/* The smallest item that gives the same bytes. */
static inline unsigned memkind_period_(uint32_t pattern) {
    return memkind_rotate_(pattern, 1) == pattern ? 1 : memkind_rotate_(pattern, 2) == pattern ? 2 : 4;
}

/* The fault, if HIP fills this memory with the CPU. It then knows nothing of rows, or of alignment. */
static inline int memkind_cpu_fill_fault_(const memkind_runtime_ *hip, const memkind_memory_ *memory) {
    int fault = memory->type == MEMKIND_MANAGED                ? MEMKIND_MANAGED_MEMSET_FILLS_ONE_ROW_
                : hip->has[MEMKIND_MEMSET_FILLS_ONE_ROW_AGAIN_] ? MEMKIND_MEMSET_FILLS_ONE_ROW_AGAIN_
                                                                : MEMKIND_MEMSET_FILLS_ONE_ROW_;
    return memory->type != MEMKIND_DEVICE && hip->has[fault] ? fault : (int)MEMKIND_NO_QUIRK_;
}

/* UNALIGNED_MEMSET_OVERRUNS: HIP fills up to the next 8-byte boundary, however few bytes it is given. */
static inline int memkind_is_too_short_(const memkind_runtime_ *hip, const memkind_side_ *dst, size_t bytes) {
    return hip->has[MEMKIND_UNALIGNED_MEMSET_OVERRUNS_] && bytes < (0 - dst->address) % 8 &&
           dst->memory.type == MEMKIND_DEVICE;
}

/* The size that HIP takes an allocation to have. */
static inline size_t memkind_block_bytes_(const memkind_memory_ *memory) {
    return memory->seam ? (size_t)MEMKIND_POOL_CHUNK_ : memory->size;
}

/* Those of a graph's memset nodes. Returns whether a node of several rows can be trusted. */
static inline int memkind_judge_captured_fill_(const memkind_runtime_ *hip, memkind_copy_ *fill) {
    if (fill->dst.memory.type == MEMKIND_PINNED)
        fill->on_host = memkind_note_(hip, fill, MEMKIND_PINNED_MEMSET_NODE_LOST_);
    if (fill->axes == 1) return 1;
    if (fill->is_node) memkind_note_(hip, fill, MEMKIND_MEMSET_NODE_WRONG_);
    else if (fill->axes == 2) memkind_note_(hip, fill, MEMKIND_CAPTURED_MEMSET_REFUSED_);
    else memkind_note_(hip, fill, MEMKIND_CAPTURED_MEMSET_LOST_);
    if (fill->depth > 1) memkind_note_(hip, fill, MEMKIND_CAPTURED_MEMSET_SLICES_WRONG_);
    if (!fill->is_node && memkind_period_(fill->pattern) > 1)
        memkind_note_(hip, fill, MEMKIND_CAPTURED_MEMSET_LOSES_ITEM_SIZE_);
    if (memkind_advance_(0, fill->dst.pitch, fill->height) > memkind_block_bytes_(&fill->dst.memory))
        memkind_note_(hip, fill, MEMKIND_MEMSET_NODE_MISCHECKED_);
    return !hip->has[MEMKIND_CAPTURED_MEMSET_REFUSED_];
}

/* HIP fills on the stream's GPU. Only a 1D fill first gives that access to a peer's ordinary memory. */
static inline void memkind_place_fill_(const memkind_runtime_ *hip, memkind_copy_ *fill, int is_linear) {
    const memkind_side_ *dst = &fill->dst;
    int owner = dst->memory.device, is_grantable = 0;
    if (dst->memory.is_virtual) {
        if (memkind_access_(hip, fill->gpu, dst->pointer) & MEMKIND_WRITE_) return;
        owner = memkind_user_(hip, owner, dst->pointer);
        if (owner >= 0 && !(memkind_access_(hip, owner, dst->pointer) & MEMKIND_WRITE_))
            owner = MEMKIND_NO_GPU_;
    } else {
        if (owner == fill->gpu) return;
        is_grantable = memkind_are_peers_(hip, fill->gpu, owner) && !memkind_is_ipc_(hip, dst);
        if (is_grantable && (is_linear || memkind_grantee_(hip, fill->gpu, dst->pointer) == fill->gpu))
            return;
    }
    if (!memkind_is_captured_(hip, fill)) {
        if (owner < 0) memkind_note_refusal_(hip, fill, MEMKIND_MEMSET_ON_WRONG_GPU_);
        else if (memkind_note_(hip, fill, MEMKIND_MEMSET_ON_WRONG_GPU_)) fill->gpu = owner;
    } else if (is_grantable) {
        fill->by_rows |= memkind_note_(hip, fill, MEMKIND_MEMSET_ON_WRONG_GPU_);
    } else if (fill->fault_count && !fill->is_node) { /* curing those could turn a refusal into a crash */
        memkind_note_refusal_(hip, fill, MEMKIND_MEMSET_ON_WRONG_GPU_);
    } else { /* a graph may be launched on any GPU */
        memkind_note_left_(hip, fill, MEMKIND_MEMSET_ON_WRONG_GPU_);
    }
}

static inline void memkind_judge_fill_(const memkind_runtime_ *hip, memkind_copy_ *fill) {
    const memkind_side_ *dst = &fill->dst;
    const memkind_memory_ *memory = &dst->memory;
    size_t bytes = fill->width * fill->height * fill->depth, items = fill->width / fill->item;
    int is_one_run = dst->pitch == fill->width, has_rows = !is_one_run && fill->height * fill->depth > 1;
    int on_cpu = memkind_cpu_fill_fault_(hip, memory), is_captured;
    uintptr_t block_end = memory->seam ? memory->seam : memory->base + memory->size;
    if (memkind_is_empty_(fill)) {
        if (fill->axes < 3 && memkind_is_captured_(hip, fill))
            memkind_note_(hip, fill, MEMKIND_MEMSET_NODE_MISCHECKED_);
        return;
    }
    if (memkind_judge_unmapped_(hip, fill)) return;
    if ((fill->is_malformed || !memory->size) && fill->axes == 3 && memkind_is_captured_(hip, fill))
        memkind_note_refusal_(hip, fill, MEMKIND_CAPTURED_MEMSET_LOST_); /* HIP would not even check it */
    if (!memory->size || memory->hsa_type) return;
    if (dst->pitch < fill->width || (dst->pitch > INTPTR_MAX && has_rows))
        memkind_note_refusal_(hip, fill, MEMKIND_MEMSET_NARROW_PITCH_ACCEPTED_);
    if (fill->is_malformed || (fill->overruns = !memkind_is_in_bounds_(hip, fill, dst))) return;
    is_captured = (fill->axes > 1 || memory->type == MEMKIND_PINNED) && memkind_is_captured_(hip, fill);
    fill->is_cut = fill->axes > 1 || hip->version < 604; /* later, HIP lets a 1D fill cross chunks */
    fill->by_rows = on_cpu || memkind_period_(fill->pattern) > 1;
    if (is_captured && !memkind_judge_captured_fill_(hip, fill)) fill->by_rows = 1;
    if (is_one_run && !memkind_is_dense_(fill)) memkind_note_(hip, fill, MEMKIND_MEMSET_IGNORES_SLICE_PITCH_);
    if (on_cpu && has_rows && fill->height > 1) memkind_note_(hip, fill, on_cpu);
    if (fill->is_cut && memory->is_virtual && bytes > block_end - dst->address)
        memkind_note_(hip, fill, MEMKIND_MEMSET_CHUNK_BOUNDS_);
    if (!has_rows && memkind_is_too_short_(hip, dst, bytes))
        memkind_note_(hip, fill, MEMKIND_UNALIGNED_MEMSET_OVERRUNS_);
    if (fill->item > 1 && !on_cpu) {
        /* From 6.2, HIP is right about items that end by the next 16-byte boundary. */
        int is_brief = !has_rows && bytes <= (0 - dst->address) % 16 && hip->version >= 602;
        if ((dst->address | (has_rows ? dst->pitch : 0)) % fill->item && !is_brief)
            memkind_note_(hip, fill, MEMKIND_WIDE_MEMSET_UNALIGNED_);
        if (has_rows && items % 16) memkind_note_(hip, fill, MEMKIND_WIDE_MEMSET_OVERRUNS_);
    }
    /* A piece that is too short for HIP's 1D fill goes to its 2D kernel. */
    if (fill->fault_count && hip->has[MEMKIND_UNALIGNED_MEMSET_OVERRUNS_]) is_one_run = 0;
    if (memory->type == MEMKIND_DEVICE) memkind_place_fill_(hip, fill, is_one_run && memkind_is_dense_(fill));
}

/* ---- Making the copy ---- */

/* The 3D form that every release takes: POSITION_MISCHECKED and VOLUME_MISCHECKED. */
static inline void memkind_restate_(const memkind_copy_ *copy, memkind_memcpy3d_parms *parms) {
    const memkind_side_ *dst = &copy->dst, *src = &copy->src;
    const memkind_memcpy3d_parms restated = {
        NULL, {0, 0, 0}, {(void *)src->address, src->pitch, 0, src->slice / src->pitch},
        NULL, {0, 0, 0}, {(void *)dst->address, dst->pitch, 0, dst->slice / dst->pitch},
        {copy->width, copy->height, copy->depth}};
    *parms = restated;
}

static inline int memkind_call_hip_(const memkind_runtime_ *hip, const memkind_copy_ *copy, int axes) {
    const memkind_side_ *dst = &copy->dst, *src = &copy->src;
    int waits = copy->blocking && !copy->stream, kind = copy->kind;
    memkind_call3d_ call;
    if (axes == 1)
        return waits ? hip->copy1d(dst->address, src->address, copy->width, kind)
                     : hip->copy1d_async(dst->address, src->address, copy->width, kind, copy->stream);
    if (axes == 2)
        return waits ? hip->copy2d(dst->address, dst->pitch, src->address, src->pitch, copy->width,
                                   copy->height, kind)
                     : hip->copy2d_async(dst->address, dst->pitch, src->address, src->pitch, copy->width,
                                         copy->height, kind, copy->stream);
    if (copy->is_malformed || memkind_is_empty_(copy)) call.parms = *copy->parms;
    else memkind_restate_(copy, &call.parms);
    call.kind = kind;
    return waits ? hip->copy3d(&call) : hip->copy3d_async(&call, copy->stream);
}

/* The bytes from a piece's start to the end of a block that the whole copy does not lie in, or 0. That is a
 * chunk of virtual memory or of a pool, or a registration. HIP refuses a piece that leaves either. */
static inline size_t memkind_room_(const memkind_runtime_ *hip, const memkind_copy_ *piece,
                                   const memkind_side_ *side) {
    memkind_memory_ block;
    int has_seams = piece->faults[MEMKIND_PARTLY_REGISTERED_REFUSED_] ||
                    piece->faults[MEMKIND_VMM_CHUNK_BOUNDS_] ||
                    (side->memory.is_virtual && (side->memory.size > MEMKIND_POOL_CHUNK_ || piece->is_cut));
    int may_differ = side->memory.size ? has_seams : side->address != side->pointer;
    if (!may_differ || memkind_locate_(hip, side->address, &block) || !block.size) return 0;
    return (block.seam ? block.seam : block.base + block.size) - side->address;
}

static inline int memkind_send_(const memkind_runtime_ *hip, memkind_copy_ piece);
static inline int memkind_send_on_owner_(const memkind_runtime_ *hip, const memkind_copy_ *copy);
static inline int memkind_fill_(const memkind_runtime_ *hip, const memkind_copy_ *fill);

/* The rest of a copy may start in other chunks or registrations, for which HIP chooses another GPU. */
static inline int memkind_send_rest_(const memkind_runtime_ *hip, memkind_copy_ rest) {
    memkind_copy_ there = rest;
    if (hip->gpus < 2 || !memkind_needs_mapping_(hip, &rest)) return memkind_send_(hip, rest);
    rest.stream_gpu = there.stream_gpu = rest.gpu;
    memkind_locate_(hip, there.dst.pointer = rest.dst.address, &there.dst.memory);
    memkind_locate_(hip, there.src.pointer = rest.src.address, &there.src.memory);
    memkind_place_virtual_(hip, &there);
    if (there.is_refused) return memkind_refuse_(hip);
    rest.gpu = there.gpu, rest.by_rows = there.by_rows, rest.linear_rows = there.linear_rows;
    return rest.gpu == rest.stream_gpu ? memkind_send_(hip, rest) : memkind_send_on_owner_(hip, &rest);
}

/* Sends the first `count` steps of one of the piece's axes, and then the rest. */
static inline int memkind_send_in_two_(const memkind_runtime_ *hip, memkind_copy_ *piece, size_t *length,
                                       size_t count, size_t dst_step, size_t src_step) {
    size_t rest = *length - count;
    int status;
    *length = count;
    if ((status = memkind_send_(hip, *piece)) != 0) return status;
    piece->dst.address += count * dst_step, piece->src.address += count * src_step, *length = rest;
    return memkind_send_rest_(hip, *piece);
}

/* One row is cut at the first seam, or halved if no pitch can be as long. The form of call is chosen after
 * the cut, since what lies beyond a seam may be other memory. */
static inline int memkind_send_row_(const memkind_runtime_ *hip, memkind_copy_ *row, size_t dst_room,
                                    size_t src_room) {
    size_t count = row->width;
    int is_on_host = !memkind_kind_between_(row->dst.memory.type, row->src.memory.type);
    row->by_rows = 0;
    if (dst_room && dst_room < count) count = dst_room;
    if (src_room && src_room < count) count = src_room;
    if (count < row->width) return memkind_send_in_two_(hip, row, &row->width, count, 1, 1);
    if (dst_room && src_room && row->linear_rows && is_on_host) { /* a pageable side may now be registered */
        if (memkind_is_captured_(hip, row)) row->linear_rows = row->kind = 0; /* CAPTURED_HOST_LINEAR too */
        else if (hip->has[MEMKIND_HOST_COPY_CRASHES_]) row->linear_rows = 0, row->kind = MEMKIND_TO_DEVICE_;
    }
    row->dst.pitch = row->src.pitch = row->linear_rows ? 0 : (count + 3) / 4 * 4;
    if (row->dst.pitch > MEMKIND_MOST_PITCH_)
        return memkind_send_in_two_(hip, row, &row->width, count / 2, 1, 1);
    return memkind_call_hip_(hip, row, row->linear_rows ? 1 : 2);
}

/* Whether one 2D or 3D call can be trusted with a side. */
static inline int memkind_fits_(const memkind_copy_ *piece, const memkind_side_ *side, size_t room) {
    if (room && room < memkind_end_(piece, side) - side->address) return 0;
    return side->pitch <= MEMKIND_MOST_PITCH_ && (piece->depth == 1 || side->slice <= MEMKIND_MOST_PITCH_);
}

/* Halves a copy, first its slices and then its rows, until HIP can be trusted with each piece. */
static inline int memkind_send_(const memkind_runtime_ *hip, memkind_copy_ piece) {
    const memkind_side_ *dst = &piece.dst, *src = &piece.src;
    size_t dst_room = memkind_room_(hip, &piece, dst), src_room = memkind_room_(hip, &piece, src);
    if (piece.by_rows && memkind_is_dense_(&piece))
        piece.width *= piece.height * piece.depth, piece.height = piece.depth = 1;
    if (piece.height == 1 && piece.depth == 1) return memkind_send_row_(hip, &piece, dst_room, src_room);
    if (!piece.by_rows && piece.height * piece.depth <= MEMKIND_MOST_ROWS_ &&
        memkind_fits_(&piece, dst, dst_room) && memkind_fits_(&piece, src, src_room))
        return memkind_call_hip_(hip, &piece, piece.depth > 1 ? 3 : 2);
    if (piece.depth > 1)
        return memkind_send_in_two_(hip, &piece, &piece.depth, piece.depth / 2, dst->slice, src->slice);
    return memkind_send_in_two_(hip, &piece, &piece.height, piece.height / 2, dst->pitch, src->pitch);
}

/* Makes one GPU's stream follow another's, and leaves the follower's GPU current. */
static inline int memkind_hand_over_(const memkind_runtime_ *hip, int from_gpu, uintptr_t from, int to_gpu,
                                     uintptr_t to) {
    void *event = NULL;
    int status = hip->set_device(from_gpu);
    if (!status) status = hip->create_event(&event, MEMKIND_UNTIMED_EVENT_);
    if (!status) status = hip->record_event(event, from);
    hip->set_device(to_gpu);
    if (!status) status = hip->wait_event(to, event, 0);
    if (event) hip->destroy_event(event);
    return status;
}

static inline int memkind_send_on_owner_(const memkind_runtime_ *hip, const memkind_copy_ *copy) {
    memkind_copy_ moved = *copy;
    int current = 0, status, handed_back;
    hip->get_device(&current);
    moved.stream = 0;
    status = memkind_hand_over_(hip, copy->stream_gpu, copy->stream, copy->gpu, 0);
    if (!status) status = copy->item ? memkind_fill_(hip, &moved) : memkind_send_(hip, moved);
    handed_back = memkind_hand_over_(hip, copy->gpu, 0, copy->stream_gpu, copy->stream);
    hip->set_device(current);
    if (status == MEMKIND_INVALID_VALUE_) return memkind_refuse_(hip); /* the calls since have erased it */
    return status ? status : handed_back;
}

/* ---- Making a fill ---- */

/* A few bytes that HIP's 1D kernel would overrun. Two slices in one place reach its 2D kernel, but a graph
 * has no such node, and so copies from memory that lasts. */
static inline int memkind_fill_short_(const memkind_runtime_ *hip, const memkind_copy_ *row, size_t count) {
    static unsigned char runs[256][8];
    const memkind_pitched_ptr place = {(void *)row->dst.address, 16, 0, 0};
    const memkind_extent extent = {count, 1, 2};
    int value = (int)(row->pattern & 0xFF);
    if (!memkind_is_captured_(hip, row)) return hip->fill3d_async(place, value, extent, row->stream);
    memset(runs[value], value, sizeof runs[value]);
    return hip->copy1d_async(row->dst.address, (uintptr_t)runs[value], count, MEMKIND_TO_DEVICE_,
                             row->stream);
}

/* One row, as runs of aligned items that stay within a block. Bytes that fit no item go singly. */
static inline int memkind_fill_row_(const memkind_runtime_ *hip, memkind_copy_ *row) {
    const memkind_side_ *dst = &row->dst;
    size_t item = memkind_period_(row->pattern);
    int status = 0;
    while (row->width && !status) {
        size_t room = memkind_room_(hip, row, dst), count = room && room < row->width ? room : row->width;
        int is_short = memkind_is_too_short_(hip, dst, count -= count % item), value = (int)row->pattern;
        if (dst->address % item || !count || (is_short && item > 1)) count = 1;
        if (memkind_is_too_short_(hip, dst, count)) status = memkind_fill_short_(hip, row, count);
        else if (count == 1 || item == 1)
            status = hip->fill8_async(dst->address, value & 0xFF, count, row->stream);
        else if (item == 2) status = hip->fill16_async(dst->address, value & 0xFFFF, count / 2, row->stream);
        else status = hip->fill32_async(dst->address, value, count / 4, row->stream);
        row->dst.address += count, row->width -= count, row->pattern = memkind_rotate_(row->pattern, count);
    }
    return status;
}

/* Gives a fill as few axes as its layout allows. */
static inline void memkind_merge_axes_(memkind_copy_ *fill) {
    memkind_side_ *dst = &fill->dst;
    int pass;
    for (pass = 0; pass < 2; pass++) {
        if (dst->pitch == fill->width) fill->width *= fill->height, fill->height = 1;
        if (fill->height == 1) dst->pitch = dst->slice;
        if (dst->slice == dst->pitch * fill->height) fill->height *= fill->depth, fill->depth = 1;
    }
    fill->src = *dst;
}

/* Halves a fill until HIP can be trusted with each piece. In a GPU's own memory, the second half is a copy of
 * the first, so that a fill which must go by rows does not take a call for each. */
static inline int memkind_send_fill_(const memkind_runtime_ *hip, memkind_copy_ piece) {
    const memkind_side_ *dst = &piece.dst;
    size_t room = memkind_room_(hip, &piece, dst), *length, step, rest;
    int status, fits, is_padded;
    memkind_merge_axes_(&piece);
    if (piece.height == 1) return memkind_fill_row_(hip, &piece);
    fits = memkind_fits_(&piece, dst, room);
    /* HIP wants room for the padding of a captured fill's last row: MEMSET_NODE_MISCHECKED. */
    is_padded = dst->pitch * piece.height <= memkind_block_bytes_(&dst->memory);
    if (fits && !piece.by_rows && piece.depth == 1 && (is_padded || !memkind_is_captured_(hip, &piece)))
        return hip->fill2d_async(dst->address, dst->pitch, (int)(piece.pattern & 0xFF), piece.width,
                                 piece.height, piece.stream);
    length = piece.depth > 1 ? &piece.depth : &piece.height, step = piece.depth > 1 ? dst->slice : dst->pitch;
    rest = *length / 2, *length -= rest;
    if ((status = memkind_send_fill_(hip, piece)) != 0) return status;
    piece.dst.address += *length * step, *length = rest;
    if (!fits || dst->memory.type != MEMKIND_DEVICE || dst->memory.device != piece.gpu)
        return memkind_send_fill_(hip, piece);
    piece.item = 0, piece.by_rows = 0, piece.kind = MEMKIND_ON_DEVICE_;
    return memkind_send_(hip, piece);
}

static inline int memkind_fill_(const memkind_runtime_ *hip, const memkind_copy_ *fill) {
    const memkind_side_ *dst = &fill->dst;
    const memkind_pitched_ptr place = {(void *)dst->address, dst->pitch, 0, dst->slice / dst->pitch};
    const memkind_extent extent = {fill->width, fill->height, fill->depth};
    if (fill->axes == 3 && !fill->fault_count)
        return hip->fill3d_async(place, (int)(fill->pattern & 0xFF), extent, fill->stream);
    return memkind_send_fill_(hip, *fill);
}

/* ---- A copy or a fill of host memory as a graph's host function, where HIP's own node goes wrong ---- */

typedef struct { uintptr_t first; size_t pitch, slice; } memkind_rows_;
typedef struct { memkind_rows_ dst, src; memkind_extent extent; uint32_t is_fill, pattern; } memkind_host_job_;

static inline memkind_rows_ memkind_rows_on_host_(const memkind_side_ *side) {
    const memkind_rows_ rows = {side->memory.host + (side->address - side->pointer), side->pitch, side->slice};
    return rows;
}

static inline void memkind_run_host_job_(void *of_job) {
    const memkind_host_job_ *job = (const memkind_host_job_ *)of_job;
    size_t width = job->extent.width, row, done;
    for (row = 0; row < job->extent.height * job->extent.depth; row++) {
        size_t y = row % job->extent.height, z = row / job->extent.height;
        char *dst = (char *)(job->dst.first + z * job->dst.slice + y * job->dst.pitch);
        const char *src = (const char *)(job->src.first + z * job->src.slice + y * job->src.pitch);
        if (job->is_fill) memcpy(dst, &job->pattern, width < 4 ? width : 4);
        else memmove(dst, src, width);
        for (done = 4; job->is_fill && done < width; done *= 2)
            memcpy(dst + done, dst, width - done < done ? width - done : done);
    }
}

/* A graph may be cloned and launched at any time, so the job is never freed. */
static inline int memkind_capture_on_host_(const memkind_runtime_ *hip, const memkind_copy_ *copy) {
    const memkind_host_job_ job = {memkind_rows_on_host_(&copy->dst), memkind_rows_on_host_(&copy->src),
                                   {copy->width, copy->height, copy->depth}, copy->item, copy->pattern};
    void *kept = malloc(sizeof job);
    if (!kept) return MEMKIND_OUT_OF_MEMORY_;
    return hip->launch_on_host(copy->stream, memkind_run_host_job_, memcpy(kept, &job, sizeof job));
}

/* ---- From the interface to HIP ---- */

/* Whether HIP's blocking call would return before it is done. */
static inline int memkind_returns_early_(const memkind_runtime_ *hip, const memkind_copy_ *copy) {
    const memkind_memory_ *dst = &copy->dst.memory, *src = &copy->src.memory;
    if (copy->item)
        return hip->version >= 504 && dst->type == MEMKIND_DEVICE && copy->dst.address == dst->base;
    if (!hip->has[MEMKIND_DEVICE_COPY_RETURNS_EARLY_]) return 0;
    if (copy->axes > 1) return copy->kind == MEMKIND_ON_DEVICE_;
    return memkind_kind_between_(dst->type, src->type) == MEMKIND_ON_DEVICE_ && dst->device == src->device;
}

/* Carries out a verdict. A blocking copy on a stream is that of hipMemcpyWithStream or an _spt call. */
static inline int memkind_perform_(const memkind_runtime_ *hip, const memkind_copy_ *copy) {
    int status, is_skipped = copy->item || copy->faults[MEMKIND_EMPTY_COPY_REFUSED_] ||
                             copy->faults[MEMKIND_CAPTURED_EMPTY_MISHANDLED_];
    if (copy->overruns || copy->is_refused) return memkind_refuse_(hip);
    if (is_skipped && memkind_is_empty_(copy))
        return hip->get_device(&status); /* it succeeds, and leaves the last error as a copy would */
    if (!copy->item && (copy->is_malformed || memkind_is_empty_(copy)))
        status = memkind_call_hip_(hip, copy, copy->axes);
    else if (copy->on_host) status = memkind_capture_on_host_(hip, copy);
    else if (copy->gpu != copy->stream_gpu) status = memkind_send_on_owner_(hip, copy);
    else status = copy->item ? memkind_fill_(hip, copy) : memkind_send_(hip, *copy);
    if (status || !copy->blocking || !(copy->stream || copy->item) || memkind_returns_early_(hip, copy))
        return status;
    return memkind_is_captured_(hip, copy) ? 0 : hip->synchronize(copy->stream);
}

/* Gives a call that has been read its verdict. Returns an error if it is refused, or cannot be judged. */
static inline int memkind_prepare_(const memkind_runtime_ *hip, memkind_copy_ *copy, void *stream) {
    const memkind_side_ *dst = &copy->dst, *src = &copy->src;
    int status, is_unsound = copy->item && copy->is_malformed;
    copy->stream = (uintptr_t)stream;
#ifdef HIP_API_PER_THREAD_DEFAULT_STREAM
    if (copy->stream <= MEMKIND_LEGACY_STREAM_) copy->stream = MEMKIND_PER_THREAD_STREAM_;
#endif
    status = memkind_survey_(hip, copy);
    if (status) return status == MEMKIND_INVALID_VALUE_ ? memkind_refuse_(hip) : status;
    copy->kind = memkind_kind_between_(dst->memory.type, src->memory.type);
    if (copy->item) memkind_judge_fill_(hip, copy);
    else memkind_judge_(hip, copy);
    /* Told that either is device memory, HIP would refuse two addresses that it does not know. */
    if (!copy->kind && !dst->memory.size && !src->memory.size && !memkind_is_empty_(copy))
        is_unsound |= !memkind_is_readable_(dst->pointer) || !memkind_is_readable_(src->pointer);
    copy->is_refused |= is_unsound && !memkind_is_empty_(copy);
    return copy->overruns || copy->is_refused ? memkind_refuse_(hip) : 0;
}

/* Null stands for a 3D copy that was given no parameters. */
static inline int memkind_submit_(memkind_copy_ *copy, int blocking, void *stream) {
    memkind_runtime_ own;
    int status = 0;
    const memkind_runtime_ *hip = memkind_find_(&own, &status);
    if (!hip) return status;
    if (!copy) return memkind_refuse_(hip);
    copy->blocking = blocking, status = memkind_prepare_(hip, copy, stream);
    return status ? status : memkind_perform_(hip, copy);
}

static inline int memkind_submit_2d_(int axes, int blocking, void *stream, void *dst, size_t dst_pitch,
                                     const void *src, size_t src_pitch, size_t width, size_t height) {
    memkind_copy_ copy;
    memkind_read_2d_(&copy, axes, (uintptr_t)dst, dst_pitch, (uintptr_t)src, src_pitch, width, height);
    return memkind_submit_(&copy, blocking, stream);
}

static inline int memkind_submit_3d_(int blocking, void *stream, const void *parms) {
    memkind_memcpy3d_parms given;
    memkind_copy_ copy;
    if (parms) memkind_read_3d_(&copy, (memcpy(&given, parms, sizeof given), &given));
    return memkind_submit_(parms ? &copy : NULL, blocking, stream);
}

static inline int memkind_submit_fill_(int axes, int blocking, void *stream, void *dst, size_t pitch,
                                       size_t rows, int value, size_t width, size_t height, size_t depth) {
    const memkind_extent extent = {width, height, depth};
    memkind_copy_ fill;
    memkind_read_fill_(&fill, axes, (uintptr_t)dst, pitch, rows, extent, 1, (uint32_t)value);
    return memkind_submit_(&fill, blocking, stream);
}

MEMKIND_API_ int memkind_memcpy(void *dst, const void *src, size_t size) {
    return memkind_submit_2d_(1, 1, NULL, dst, size, src, size, size, 1);
}

MEMKIND_API_ int memkind_memcpy_async(void *dst, const void *src, size_t size, void *stream) {
    return memkind_submit_2d_(1, 0, stream, dst, size, src, size, size, 1);
}

MEMKIND_API_ int memkind_memcpy2d(void *dst, size_t dst_pitch, const void *src, size_t src_pitch,
                                  size_t width, size_t height) {
    return memkind_submit_2d_(2, 1, NULL, dst, dst_pitch, src, src_pitch, width, height);
}

MEMKIND_API_ int memkind_memcpy2d_async(void *dst, size_t dst_pitch, const void *src, size_t src_pitch,
                                        size_t width, size_t height, void *stream) {
    return memkind_submit_2d_(2, 0, stream, dst, dst_pitch, src, src_pitch, width, height);
}

MEMKIND_API_ int memkind_memcpy3d(const void *parms) { return memkind_submit_3d_(1, NULL, parms); }

MEMKIND_API_ int memkind_memcpy3d_async(const void *parms, void *stream) {
    return memkind_submit_3d_(0, stream, parms);
}

MEMKIND_API_ int memkind_memcpy_batch_async(void *const *dsts, const void *const *srcs, const size_t *sizes,
                                            size_t count, void *stream) {
    memkind_runtime_ own;
    memkind_copy_ copy;
    int status = 0, is_checked;
    size_t index;
    const memkind_runtime_ *hip = memkind_find_(&own, &status);
    if (!hip) return status;
    if (count && (!dsts || !srcs || !sizes || count > INTPTR_MAX / sizeof *sizes))
        return memkind_refuse_(hip);
    for (is_checked = 0; is_checked < 2; is_checked++) {
        for (index = 0; index < count && !status; index++) {
            size_t size = sizes[index];
            if (!size) continue;
            memkind_read_2d_(&copy, 1, (uintptr_t)dsts[index], size, (uintptr_t)srcs[index], size, size, 1);
            if (copy.is_malformed || size > INTPTR_MAX) return memkind_refuse_(hip);
            status = memkind_prepare_(hip, &copy, stream);
            if (is_checked && !status) status = memkind_perform_(hip, &copy);
        }
    }
    return status;
}

MEMKIND_API_ int memkind_memset(void *dst, int value, size_t size) {
    return memkind_submit_fill_(1, 1, NULL, dst, size, 0, value, size, 1, 1);
}

MEMKIND_API_ int memkind_memset_async(void *dst, int value, size_t size, void *stream) {
    return memkind_submit_fill_(1, 0, stream, dst, size, 0, value, size, 1, 1);
}

MEMKIND_API_ int memkind_memset2d(void *dst, size_t pitch, int value, size_t width, size_t height) {
    return memkind_submit_fill_(2, 1, NULL, dst, pitch, 0, value, width, height, 1);
}

MEMKIND_API_ int memkind_memset2d_async(void *dst, size_t pitch, int value, size_t width, size_t height,
                                        void *stream) {
    return memkind_submit_fill_(2, 0, stream, dst, pitch, 0, value, width, height, 1);
}

MEMKIND_API_ int memkind_memset3d(memkind_pitched_ptr dst, int value, memkind_extent extent) {
    return memkind_submit_fill_(3, 1, NULL, dst.ptr, dst.pitch, dst.ysize, value, extent.width, extent.height,
                                extent.depth);
}

MEMKIND_API_ int memkind_memset3d_async(memkind_pitched_ptr dst, int value, memkind_extent extent,
                                        void *stream) {
    return memkind_submit_fill_(3, 0, stream, dst.ptr, dst.pitch, dst.ysize, value, extent.width,
                                extent.height, extent.depth);
}

#endif /* MEMKIND_SHARED */

#endif
