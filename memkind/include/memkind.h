/* memkind.h: HIP's memory copies, right on every ROCm release.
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

#define MEMKIND_VERSION 700 /* 10000 * major + 100 * minor + patch */

#if defined(__HIP_PLATFORM_NVIDIA__) || defined(__HIP_PLATFORM_NVCC__)
#error "memkind.h calls AMD's HIP runtime, which HIP's NVIDIA platform lacks. Use HIP's own copies there."
#endif

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

static inline int memkind_classify(const void *address, memkind_pointer_info *info);

/* The explicit hipMemcpyKind. Only device memory is on the device side. */
static inline int memkind_resolve_kind(const void *dst, const void *src, int *kind);

/* Each copy is HIP's call with that kind, and returns when that would: between two device buffers, a
 * blocking copy may return before it is done. One that leaves its allocation gets hipErrorInvalidValue.
 * `parms` points to a hipMemcpy3DParms, whose kind is not read, or to a memkind_memcpy3d_parms. */
static inline int memkind_memcpy(void *dst, const void *src, size_t size);
static inline int memkind_memcpy_async(void *dst, const void *src, size_t size, void *stream);
static inline int memkind_memcpy2d(void *dst, size_t dst_pitch, const void *src, size_t src_pitch,
                                   size_t width, size_t height);
static inline int memkind_memcpy2d_async(void *dst, size_t dst_pitch, const void *src, size_t src_pitch,
                                         size_t width, size_t height, void *stream);
static inline int memkind_memcpy3d(const void *parms);
static inline int memkind_memcpy3d_async(const void *parms, void *stream);

/* ---- The runtime: finding it, and what its version gets wrong ---- */

/* Each quirk that C code names: its first and last HIP version (506 is 5.6), and whether it is silent. */
#define MEMKIND_QUIRKS_(X) \
    X(OLD_TYPE_NUMBERS, 0, 507, 0) \
    X(PAGEABLE_QUERY_FAILS, 0, 507, 0) \
    X(RANGE_SIZE_ZERO, 505, 505, 0) \
    X(DEFAULT_KIND_OFFSET, 506, 600, 1) \
    X(PITCH_TRUNCATED, 0, 507, 1) \
    X(POSITION_MISCHECKED, 0, 507, 0) \
    X(VOLUME_MISCHECKED, 507, 9999, 0) \
    X(EMPTY_COPY_REFUSED, 505, 600, 0) \
    X(DEVICE_COPY_RETURNS_EARLY, 506, 9999, 0) \
    X(LEGACY_STREAM_CRASHES, 0, 602, 0) \
    X(WRONG_GPU_RUNS_COPY, 0, 603, 1) \
    X(PAGEABLE_COPY_ON_WRONG_GPU, 604, 9999, 0) \
    X(UPLOAD_ON_WRONG_GPU, 0, 601, 0) \
    X(PARTLY_REGISTERED_REFUSED, 0, 9999, 0) \
    X(VMM_CHUNK_BOUNDS, 602, 9999, 0) \
    X(VMM_COPY_ON_OTHER_GPU, 602, 9999, 1) \
    X(VMM_FOLLOWS_OTHER_OPERAND, 602, 701, 0) \
    X(HOST_COPY_CRASHES, 600, 601, 0) \
    X(TALL_COPY_FAILS, 0, 9999, 0) \
    X(MEMSET_FILLS_ONE_ROW, 0, 507, 1) \
    X(MEMSET_FILLS_ONE_ROW_AGAIN, 602, 701, 1) \
    X(MANAGED_MEMSET_FILLS_ONE_ROW, 0, 503, 1) \
    X(DRIVER_DOWNLOAD_MISPLACED, 601, 601, 1) \
    X(DRIVER_POINTERS_CONFUSED, 0, 504, 1) \
    X(CAPTURED_UNIFIED_IS_DEVICE, 700, 9999, 1) \
    X(CAPTURED_DRIVER_PITCH_WRONG, 0, 601, 1) \
    X(DRIVER_3D_NOT_CAPTURED, 0, 9999, 1) \
    X(CAPTURED_COPY_NEVER_RUNS, 604, 9999, 1) \
    X(CAPTURED_EMPTY_MISHANDLED, 0, 9999, 0) \
    X(CAPTURED_PAGEABLE_WRONG, 0, 9999, 1) \
    X(CAPTURED_HOST_LINEAR, 700, 9999, 0)

#define MEMKIND_QUIRK_NUMBER_(name, first, last, is_silent) MEMKIND_##name##_,
enum { MEMKIND_NO_QUIRK_, MEMKIND_QUIRKS_(MEMKIND_QUIRK_NUMBER_) MEMKIND_QUIRK_COUNT_ };

/* HIP's and HSA's numbers, and limits. */
enum {
    MEMKIND_INVALID_VALUE_ = 1, MEMKIND_OUT_OF_MEMORY_ = 2, MEMKIND_NOT_INITIALIZED_ = 3,
    MEMKIND_INVALID_DEVICE_ = 101, MEMKIND_NOT_SUPPORTED_ = 801,
    MEMKIND_TO_DEVICE_ = 1, MEMKIND_FROM_DEVICE_ = 2, MEMKIND_ON_DEVICE_ = 3, MEMKIND_DEFAULT_KIND_ = 4,
    MEMKIND_LEGACY_STREAM_ = 1, MEMKIND_PER_THREAD_STREAM_ = 2,
    MEMKIND_RANGE_START_ = 11, MEMKIND_UNTIMED_EVENT_ = 2, MEMKIND_LOCATION_DEVICE_ = 1,
    MEMKIND_HSA_POOL_ = 1, MEMKIND_HSA_GRAPHICS_ = 3, MEMKIND_HSA_IPC_ = 4, MEMKIND_HSA_VIRTUAL_ = 6,
    MEMKIND_HSA_AGENT_TYPE_ = 17, MEMKIND_HSA_PCI_LOCATION_ = 0xA006, MEMKIND_HSA_PCI_DOMAIN_ = 0xA00F,
    MEMKIND_NO_GPU_ = -1, MEMKIND_HIDDEN_GPU_ = -2, MEMKIND_MOST_GPUS_ = 128, MEMKIND_PAGE_ = 4096,
    MEMKIND_MOST_ROWS_ = 1 << 19,    /* of one call: TALL_COPY_FAILS */
    MEMKIND_MOST_PITCH_ = 0x7FFFFFFC /* PITCH_TRUNCATED, and the limit of 3D and captured copies */
};

typedef struct { int type, device; uintptr_t alias, host; int is_managed, flags; } memkind_attributes_;
typedef struct { int bytes, type; uintptr_t base, host, size, user; uint64_t owner; } memkind_hsa_info_;
typedef struct { memkind_memcpy3d_parms parms; int kind; } memkind_call3d_;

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
    X(get_access, "hipMemGetAccess", (uint64_t *, const int *, uintptr_t), 0) \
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
    X(hsa_agent_info, "hsa_agent_get_info", (uint64_t, int, unsigned *), 0) \
    X(hsa_pointer_info, "hsa_amd_pointer_info", \
      (uintptr_t, memkind_hsa_info_ *, void *(*)(size_t), unsigned *, uint64_t **), 0)

#define MEMKIND_MEMBER_(member, symbol, parameters, required) int(*member) parameters;
typedef struct {
    MEMKIND_ENTRY_POINTS_(MEMKIND_MEMBER_)
    int version, gpus, all_are_peers;
    unsigned char has[MEMKIND_QUIRK_COUNT_]; /* by quirk */
    uint64_t pci_addresses[MEMKIND_MOST_GPUS_];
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
    hip->version = version;
#define MEMKIND_SET_QUIRK_(name, first, last, is_silent) \
    hip->has[MEMKIND_##name##_] = first <= version && version <= last;
    MEMKIND_QUIRKS_(MEMKIND_SET_QUIRK_)
}

static inline int memkind_are_peers_(const memkind_runtime_ *hip, int gpu, int other) {
    int possible = gpu == other;
    if (!possible) memkind_quietly_(hip, hip->can_access_peer(&possible, gpu, other));
    return possible != 0;
}

/* Initialises HIP. */
static inline int memkind_start_(memkind_runtime_ *hip) {
    int number = 0, status = hip->get_version(&number), gpu, peer;
    if (status) return status;
    memkind_set_version_(hip, number / 100000);
    memkind_quietly_(hip, hip->count_devices(&hip->gpus));
    hip->all_are_peers = 1;
    for (gpu = 0; gpu < hip->gpus && gpu < MEMKIND_MOST_GPUS_; gpu++) {
        char text[32] = "";
        unsigned domain = 0, bus = 0, slot = 0, function = 0;
        memkind_quietly_(hip, hip->bus_id(text, sizeof text, gpu));
        if (sscanf(text, "%x:%x:%x.%x", &domain, &bus, &slot, &function) == 4)
            hip->pci_addresses[gpu] = (uint64_t)domain << 16 | bus << 8 | slot << 3 | function;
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

/* ---- Questions for HSA, the layer below HIP: whose memory it is, and which GPUs can reach it ---- */

static inline memkind_hsa_info_ memkind_hsa_info_of_(const memkind_runtime_ *hip, uintptr_t address,
                                                     unsigned *count, uint64_t **agents) {
    memkind_hsa_info_ found = {sizeof found, 0, 0, 0, 0, 0, 0};
    if (hip->hsa_pointer_info && hip->hsa_pointer_info(address, &found, count ? malloc : NULL, count, agents))
        found.type = 0;
    return found;
}

/* HIP's number for an HSA agent. It goes by PCI address, as HIP_VISIBLE_DEVICES renumbers for HIP alone. */
static inline int memkind_gpu_of_(const memkind_runtime_ *hip, uint64_t agent) {
    unsigned is_gpu = 0, domain = 0, location = 0;
    int gpu, found = MEMKIND_HIDDEN_GPU_;
    if (!agent || hip->hsa_agent_info(agent, MEMKIND_HSA_AGENT_TYPE_, &is_gpu)) return found;
    if (!is_gpu) return MEMKIND_NO_GPU_;
    hip->hsa_agent_info(agent, MEMKIND_HSA_PCI_DOMAIN_, &domain);
    hip->hsa_agent_info(agent, MEMKIND_HSA_PCI_LOCATION_, &location);
    for (gpu = 0; gpu < hip->gpus && gpu < MEMKIND_MOST_GPUS_; gpu++) {
        uint64_t wanted = (uint64_t)domain << 16 | (location & 0xFFFF);
        if (hip->pci_addresses[gpu] == wanted) return gpu;
        /* Partitions of one card differ in the function digit, which old releases always give as 0. */
        if (hip->pci_addresses[gpu] == wanted >> 3 << 3) found = gpu;
    }
    return found;
}

/* Whether a GPU has been given access to an ordinary allocation. */
static inline int memkind_is_granted_(const memkind_runtime_ *hip, int gpu, uintptr_t address) {
    unsigned count = 0;
    uint64_t *agents = NULL;
    memkind_hsa_info_of_(hip, address, &count, &agents);
    while (count && memkind_gpu_of_(hip, agents[count - 1]) != gpu) count--;
    free(agents);
    return count != 0;
}

/* Whether a GPU has been given access to virtual memory. For other memory it erases a pending error. */
static inline int memkind_is_mapped_(const memkind_runtime_ *hip, int gpu, uintptr_t address) {
    uint64_t flags = 0;
    const int location[2] = {MEMKIND_LOCATION_DEVICE_, gpu};
    if (hip->get_access) memkind_quietly_(hip, hip->get_access(&flags, location, address));
    return flags != 0;
}

static inline int memkind_may_be_virtual_(const memkind_runtime_ *hip, uintptr_t address) {
    int type = memkind_hsa_info_of_(hip, address, NULL, NULL).type;
    return type < MEMKIND_HSA_POOL_ || type > MEMKIND_HSA_IPC_;
}

/* Whether a block is a chunk of virtual memory that a GPU can use. A pool's allocations are only parts of
 * one (POOLS_LOOK_MAPPED). Where HSA does not describe chunks, they are at least whole pages. */
static inline int memkind_is_chunk_(const memkind_runtime_ *hip, int gpu, uintptr_t base, uintptr_t size) {
    memkind_hsa_info_ found = memkind_hsa_info_of_(hip, base, NULL, NULL);
    int is_whole = found.type == MEMKIND_HSA_VIRTUAL_ ? found.base == base && found.size == size
                                                      : (base | size) % MEMKIND_PAGE_ == 0;
    return is_whole && memkind_is_mapped_(hip, gpu, base);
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
} memkind_memory_;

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

/* Leaves `memory` as it is if HSA did not allocate the address. */
static inline int memkind_ask_hsa_(const memkind_runtime_ *hip, uintptr_t address, memkind_memory_ *memory) {
    memkind_hsa_info_ found = memkind_hsa_info_of_(hip, address, NULL, NULL);
    if (found.type != MEMKIND_HSA_POOL_ && found.type != MEMKIND_HSA_GRAPHICS_ &&
        found.type != MEMKIND_HSA_IPC_ && found.type != MEMKIND_HSA_VIRTUAL_)
        return 0;
    memory->device = memkind_gpu_of_(hip, found.owner);
    memory->type = memory->device == MEMKIND_NO_GPU_ ? MEMKIND_PINNED : MEMKIND_DEVICE;
    memory->base = found.base, memory->size = found.size, memory->hsa_type = found.type;
    memory->alias = address, memory->host = memory->type == MEMKIND_PINNED ? address : 0;
    return memory->device == MEMKIND_HIDDEN_GPU_ ? MEMKIND_INVALID_DEVICE_ : 0;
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
static inline int memkind_ask_hip_(const memkind_runtime_ *hip, uintptr_t address, memkind_memory_ *memory) {
    memkind_attributes_ found;
    uintptr_t base = 0;
    size_t size = 0;
    int type, status = memkind_quietly_(hip, hip->attributes(&found, address));
    if (status == MEMKIND_INVALID_VALUE_ && hip->has[MEMKIND_PAGEABLE_QUERY_FAILS_]) return 0;
    if (status == MEMKIND_OUT_OF_MEMORY_) { /* how OWNER_MISREPORTED shows without peer access */
        int hidden = memkind_ask_hsa_(hip, address, memory);
        return memory->hsa_type ? hidden : status;
    }
    if (status) return status;
    type = memkind_decode_type_(hip, found.type, found.is_managed);
    if (type < 0) return MEMKIND_NOT_SUPPORTED_;
    if (type == MEMKIND_PAGEABLE) return 0;
    status = hip->has[MEMKIND_RANGE_SIZE_ZERO_] ? hip->allocation_size(address, &size)
                                                : hip->address_range(&base, &size, address);
    /* A size of -1 marks the catch-all "arena", which stands for memory that HIP does not know. */
    if (memkind_quietly_(hip, status) || size > INTPTR_MAX) return status;
    memory->type = type, memory->device = found.device, memory->base = base, memory->size = size;
    memory->registered = type == MEMKIND_PINNED && !base;
    memory->host = type == MEMKIND_PINNED ? found.host : type == MEMKIND_MANAGED ? address : 0;
    memory->alias = type == MEMKIND_PINNED ? found.alias : address;
    return base ? 0 : memkind_find_base_(hip, address, &found, memory);
}

static inline int memkind_locate_(const memkind_runtime_ *hip, uintptr_t address, memkind_memory_ *memory) {
    const memkind_memory_ pageable = {MEMKIND_PAGEABLE, MEMKIND_NO_GPU_, 0, 0, address, 0, 0, 0};
    int status;
    *memory = pageable;
    if (!address || !hip->gpus) return 0;
    status = memkind_ask_hip_(hip, address, memory);
    return status || memory->type != MEMKIND_PAGEABLE ? status : memkind_ask_hsa_(hip, address, memory);
}

/* HIP gives some memory of other GPUs to GPU 0: OWNER_MISREPORTED. */
static inline void memkind_correct_owner_(const memkind_runtime_ *hip, memkind_memory_ *memory) {
    memkind_hsa_info_ found;
    int owner;
    if (memory->type != MEMKIND_DEVICE || memory->device != 0 || hip->gpus < 2) return;
    found = memkind_hsa_info_of_(hip, memory->alias, NULL, NULL);
    if (found.type != MEMKIND_HSA_POOL_ && found.type != MEMKIND_HSA_GRAPHICS_) return;
    owner = memkind_gpu_of_(hip, found.owner);
    if (owner > 0 && memkind_is_granted_(hip, owner, memory->alias)) memory->device = owner;
}

static inline int memkind_classify(const void *address, memkind_pointer_info *info) {
    memkind_runtime_ own;
    memkind_memory_ memory;
    int status = MEMKIND_INVALID_VALUE_;
    const memkind_runtime_ *hip = info ? memkind_find_(&own, &status) : NULL;
    if (!hip || (status = memkind_locate_(hip, (uintptr_t)address, &memory)) != 0) return status;
    memkind_correct_owner_(hip, &memory);
    info->type = memory.type, info->device = memory.device, info->size = memory.size;
    info->base = (void *)memory.base;
    info->host_address = (void *)memory.host, info->device_address = (void *)memory.alias;
    return 0;
}

static inline int memkind_resolve_kind(const void *dst, const void *src, int *kind) {
    memkind_pointer_info to, from;
    int status = kind ? memkind_classify(dst, &to) : (int)MEMKIND_INVALID_VALUE_;
    if (!status) status = memkind_classify(src, &from);
    if (!status) *kind = memkind_kind_between_(to.type, from.type);
    return status;
}

/* ---- What a call means, and the place for the verdict on it ---- */

typedef struct {
    uintptr_t pointer, address; /* as given, and of the first byte. Null for a texture array */
    size_t pitch, slice;
    int is_array;
    memkind_memory_ memory;
} memkind_side_;

typedef struct {
    /* The call */
    int axes, kind, blocking, is_node;
    uintptr_t stream;
    memkind_side_ dst, src;
    size_t width, height, depth;
    const memkind_memcpy3d_parms *parms;
    int is_malformed; /* it is for HIP to refuse, or its meaning differs between releases */
    int is_one_call;  /* it cannot be cut, or moved to another GPU */
    /* The verdict */
    unsigned char faults[MEMKIND_QUIRK_COUNT_]; /* by quirk: whether it touches this copy */
    int fault_count, overruns, stream_gpu, gpu;
    int by_rows, linear_rows; /* one call a row; such a call is 1D */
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

/* ---- Which faults touch a copy ---- */

/* Notes that a fault touches a copy, if this release has it. Returns whether it does. */
static inline int memkind_note_(const memkind_runtime_ *hip, memkind_copy_ *copy, int quirk) {
    if (hip->has[quirk]) copy->faults[quirk] = 1, copy->fault_count++;
    return hip->has[quirk];
}

static inline int memkind_is_captured_(const memkind_runtime_ *hip, const memkind_copy_ *copy) {
    int state = copy->is_node;
    if (copy->stream) memkind_quietly_(hip, hip->is_capturing(copy->stream, &state));
    return state != 0;
}

/* Whether a side stays in its allocation. Adjacent registrations count as one, and so do VMM chunks, if
 * the copy can be cut where they meet. HIP itself refuses a call that leaves a chunk. */
static inline int memkind_is_in_bounds_(const memkind_runtime_ *hip, memkind_copy_ *copy,
                                        const memkind_side_ *side) {
    memkind_memory_ block = side->memory;
    uintptr_t end = memkind_end_(copy, side);
    if (!block.size || end <= block.base + block.size || block.hsa_type == MEMKIND_HSA_VIRTUAL_) return 1;
    if (copy->dst.pitch < copy->width || copy->src.pitch < copy->width) return 1; /* HIP's own error */
    while (block.registered && side->memory.host == side->pointer) {
        uintptr_t seam = block.base + block.size;
        if (end <= seam)
            return !copy->is_one_call && memkind_note_(hip, copy, MEMKIND_PARTLY_REGISTERED_REFUSED_);
        if (memkind_locate_(hip, seam, &block) || block.host != seam || !block.registered) return 0;
    }
    while (block.size && (memkind_is_chunk_(hip, copy->stream_gpu, block.base, block.size) ||
                          memkind_is_chunk_(hip, block.device, block.base, block.size))) {
        if (end <= block.base + block.size) {
            if (copy->axes > 1 && !copy->is_one_call) memkind_note_(hip, copy, MEMKIND_VMM_CHUNK_BOUNDS_);
            return 1;
        }
        if (memkind_locate_(hip, block.base + block.size, &block)) break;
    }
    return 0;
}

/* The fault that keeps a 2D or 3D copy on its stream's GPU, although another owns one side. */
static inline int memkind_fault_of_staying_(const memkind_runtime_ *hip, const memkind_side_ *other) {
    if (hip->has[MEMKIND_WRONG_GPU_RUNS_COPY_]) return MEMKIND_WRONG_GPU_RUNS_COPY_;
    if (hip->has[MEMKIND_PAGEABLE_COPY_ON_WRONG_GPU_] && other->memory.type == MEMKIND_PAGEABLE)
        return MEMKIND_PAGEABLE_COPY_ON_WRONG_GPU_;
    return MEMKIND_NO_QUIRK_;
}

/* Whether a copy of another GPU's virtual memory must be moved to it, unless `gpu` has a mapping too. */
static inline int memkind_needs_mapping_(const memkind_runtime_ *hip, const memkind_copy_ *copy, int gpu,
                                         const memkind_side_ *side, const memkind_side_ *other) {
    int owner = side->memory.device, follows_other = hip->has[MEMKIND_VMM_FOLLOWS_OTHER_OPERAND_];
    int leaves_chunk = memkind_end_(copy, side) > side->memory.base + side->memory.size;
    if (copy->axes > 1 && !memkind_fault_of_staying_(hip, other)) return 0;
    if (copy->axes > 1) return follows_other || !memkind_are_peers_(hip, gpu, owner);
    if (follows_other) return 0; /* a move to the owner is what would crash a 1D copy */
    if (other->memory.device == owner) return 0;
    return other->memory.type != MEMKIND_DEVICE || leaves_chunk;
}

/* The fault, if HIP would run a copy on `gpu`, which cannot reach `side`. */
static inline int memkind_judge_gpu_(const memkind_runtime_ *hip, const memkind_copy_ *copy, int gpu,
                                     const memkind_side_ *side, const memkind_side_ *other) {
    int owner = side->memory.device, fault = MEMKIND_NO_QUIRK_;
    int other_is_mapped_host = other->memory.type == MEMKIND_PINNED || other->memory.type == MEMKIND_MANAGED;
    if (side->memory.type != MEMKIND_DEVICE || owner == gpu) return fault;
    if (hip->has[MEMKIND_VMM_COPY_ON_OTHER_GPU_] && memkind_may_be_virtual_(hip, side->pointer)) {
        if (memkind_needs_mapping_(hip, copy, gpu, side, other) &&
            !memkind_is_mapped_(hip, gpu, side->pointer))
            fault = MEMKIND_VMM_COPY_ON_OTHER_GPU_;
    } else if (copy->axes > 1) {
        fault = memkind_fault_of_staying_(hip, other);
        if (fault && memkind_are_peers_(hip, gpu, owner)) fault = MEMKIND_NO_QUIRK_;
    } else if (hip->has[MEMKIND_UPLOAD_ON_WRONG_GPU_] && side == &copy->dst && owner == 0) {
        if (other_is_mapped_host && !memkind_is_granted_(hip, gpu, side->pointer))
            fault = MEMKIND_UPLOAD_ON_WRONG_GPU_;
    }
    return fault;
}

/* Moves a copy to the owner of memory that is out of reach. Only 1D copies cross between any two GPUs. */
static inline void memkind_choose_gpu_(const memkind_runtime_ *hip, memkind_copy_ *copy) {
    const memkind_side_ *side = &copy->src, *other = &copy->dst;
    int fault = memkind_judge_gpu_(hip, copy, copy->gpu, side, other);
    if (!fault) {
        side = &copy->dst, other = &copy->src;
        fault = memkind_judge_gpu_(hip, copy, copy->gpu, side, other);
    }
    if (!fault || memkind_is_captured_(hip, copy)) return; /* a graph may be launched on any GPU */
    memkind_note_(hip, copy, fault);
    copy->gpu = side->memory.device;
    if (!memkind_judge_gpu_(hip, copy, copy->gpu, other, side)) return;
    copy->by_rows = copy->linear_rows = 1;
    memkind_note_(hip, copy, MEMKIND_VMM_CHUNK_BOUNDS_); /* and only one chunk at a time */
}

/* The faults of copies that have no device memory. Each has a form of call that avoids it. */
static inline void memkind_choose_host_form_(const memkind_runtime_ *hip, memkind_copy_ *copy) {
    const memkind_side_ *dst = &copy->dst, *src = &copy->src;
    int known = (dst->memory.type != MEMKIND_PAGEABLE) + (src->memory.type != MEMKIND_PAGEABLE);
    int is_locked = known == 1 || dst->memory.registered || src->memory.registered;
    int is_linear = copy->axes == 1, is_odd = (dst->pitch | src->pitch) % 4 != 0;
    int captured = memkind_is_captured_(hip, copy);
    if (captured && !known && !is_linear) {
        if (memkind_is_dense_(copy) && dst->address == dst->pointer && src->address == src->pointer) return;
        memkind_note_(hip, copy, MEMKIND_CAPTURED_PAGEABLE_WRONG_);
        copy->by_rows = copy->linear_rows = 1, copy->kind = MEMKIND_DEFAULT_KIND_;
    } else if (captured && is_linear && hip->has[MEMKIND_CAPTURED_HOST_LINEAR_]) {
        if (known == 1 ? copy->kind : dst->memory.device == src->memory.device) return;
        memkind_note_(hip, copy, MEMKIND_CAPTURED_HOST_LINEAR_);
        copy->linear_rows = known == 1, copy->kind = known == 1 ? MEMKIND_DEFAULT_KIND_ : 0;
    } else if (is_locked && (is_linear ? known == 2 : is_odd)) {
        if (!memkind_note_(hip, copy, MEMKIND_HOST_COPY_CRASHES_)) return;
        copy->by_rows = 1, copy->linear_rows = 0;
        if (is_linear) copy->kind = MEMKIND_TO_DEVICE_; /* with this label, a 2D call waits as the 1D one */
    }
}

/* Finds what the stream and the pointers are. Returns an error if that cannot be told. */
static inline int memkind_survey_(const memkind_runtime_ *hip, memkind_copy_ *copy) {
    int status = memkind_locate_(hip, copy->dst.pointer, &copy->dst.memory);
    if (!status) status = memkind_locate_(hip, copy->src.pointer, &copy->src.memory);
    /* A thread has no GPU before its first query. Without any GPU, this is what fails. */
    if (!status && (!hip->gpus || !copy->dst.pointer)) status = hip->get_device(&copy->gpu);
    if (status) return status;
    if (copy->stream == MEMKIND_LEGACY_STREAM_)
        copy->stream = 0, memkind_note_(hip, copy, MEMKIND_LEGACY_STREAM_CRASHES_);
    /* This is the one call that looks a handle up before it follows it: STREAMS_UNCHECKED. */
    if ((copy->gpu = copy->stream_gpu = hip->stream_device(copy->stream)) < 0) return MEMKIND_INVALID_VALUE_;
    if (!hip->all_are_peers) /* or else it cannot matter */
        memkind_correct_owner_(hip, &copy->dst.memory), memkind_correct_owner_(hip, &copy->src.memory);
    if (copy->dst.is_array) copy->dst.memory.type = MEMKIND_DEVICE;
    if (copy->src.is_array) copy->src.memory.type = MEMKIND_DEVICE;
    return 0;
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
    copy->is_malformed |= memkind_end_(copy, dst) == SIZE_MAX || memkind_end_(copy, src) == SIZE_MAX;
    copy->is_one_call |= copy->is_malformed;
    copy->overruns = !memkind_is_in_bounds_(hip, copy, dst) || !memkind_is_in_bounds_(hip, copy, src);
    if (copy->overruns || copy->is_one_call || dst->memory.hsa_type || src->memory.hsa_type) return;
    if (copy->height * copy->depth > MEMKIND_MOST_ROWS_) memkind_note_(hip, copy, MEMKIND_TALL_COPY_FAILS_);
    if (memkind_kind_between_(dst->memory.type, src->memory.type)) memkind_choose_gpu_(hip, copy);
    else memkind_choose_host_form_(hip, copy);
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
 * chunk of virtual memory, or a registration. HIP refuses a piece that leaves either. */
static inline size_t memkind_room_(const memkind_runtime_ *hip, const memkind_copy_ *piece,
                                   const memkind_side_ *side) {
    memkind_memory_ block;
    int has_seams =
        piece->faults[MEMKIND_PARTLY_REGISTERED_REFUSED_] || piece->faults[MEMKIND_VMM_CHUNK_BOUNDS_];
    int may_differ = side->memory.size ? has_seams : side->address != side->pointer;
    if (!may_differ || memkind_locate_(hip, side->address, &block) || !block.size) return 0;
    return block.base + block.size - side->address;
}

static inline int memkind_send_(const memkind_runtime_ *hip, memkind_copy_ piece);

/* Sends the first `count` steps of one of the piece's axes, and then the rest. */
static inline int memkind_send_in_two_(const memkind_runtime_ *hip, memkind_copy_ *piece, size_t *length,
                                       size_t count, size_t dst_step, size_t src_step) {
    size_t rest = *length - count;
    int status;
    *length = count;
    if ((status = memkind_send_(hip, *piece)) != 0) return status;
    piece->dst.address += count * dst_step, piece->src.address += count * src_step, *length = rest;
    return memkind_send_(hip, *piece);
}

/* One row is cut at the first seam, or halved if no pitch can be as long. */
static inline int memkind_send_row_(const memkind_runtime_ *hip, memkind_copy_ *row, size_t dst_room,
                                    size_t src_room) {
    size_t count = row->width;
    if (row->faults[MEMKIND_CAPTURED_PAGEABLE_WRONG_] && dst_room && src_room) /* HOST_COPY_CRASHES */
        row->linear_rows = row->kind = 0;
    row->by_rows = 0;
    row->dst.pitch = row->src.pitch = row->linear_rows ? 0 : (row->width + 3) / 4 * 4;
    if (dst_room && dst_room < count) count = dst_room;
    if (src_room && src_room < count) count = src_room;
    if (count == row->width && row->dst.pitch > MEMKIND_MOST_PITCH_) count /= 2;
    if (count < row->width) return memkind_send_in_two_(hip, row, &row->width, count, 1, 1);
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
    if (!status) status = memkind_send_(hip, moved);
    handed_back = memkind_hand_over_(hip, copy->gpu, 0, copy->stream_gpu, copy->stream);
    hip->set_device(current);
    if (status == MEMKIND_INVALID_VALUE_) return memkind_refuse_(hip); /* the calls since have erased it */
    return status ? status : handed_back;
}

/* Carries out a verdict. A blocking copy on a stream is that of hipMemcpyWithStream or an _spt call. */
static inline int memkind_perform_(const memkind_runtime_ *hip, const memkind_copy_ *copy) {
    int status, kind = memkind_kind_between_(copy->dst.memory.type, copy->src.memory.type);
    int returns_early = hip->has[MEMKIND_DEVICE_COPY_RETURNS_EARLY_] &&
                        (copy->axes == 1 ? kind : copy->kind) == MEMKIND_ON_DEVICE_ &&
                        (copy->axes > 1 || copy->dst.memory.device == copy->src.memory.device);
    if (copy->overruns) return memkind_refuse_(hip);
    if (copy->faults[MEMKIND_EMPTY_COPY_REFUSED_] || copy->faults[MEMKIND_CAPTURED_EMPTY_MISHANDLED_])
        return hip->get_device(&kind); /* it succeeds, and leaves the last error as a copy would */
    if (copy->is_malformed || memkind_is_empty_(copy)) status = memkind_call_hip_(hip, copy, copy->axes);
    else if (copy->gpu != copy->stream_gpu) status = memkind_send_on_owner_(hip, copy);
    else status = memkind_send_(hip, *copy);
    if (status || !copy->blocking || !copy->stream || returns_early) return status;
    return memkind_is_captured_(hip, copy) ? 0 : hip->synchronize(copy->stream);
}

/* Any of the interface's copies. A 3D one has only `parms`. */
static inline int memkind_submit_(int axes, int blocking, void *stream, const void *parms, void *dst,
                                  size_t dst_pitch, const void *src, size_t src_pitch, size_t width,
                                  size_t height) {
    memkind_runtime_ own;
    memkind_memcpy3d_parms given;
    memkind_copy_ copy;
    int status = 0;
    const memkind_runtime_ *hip = memkind_find_(&own, &status);
    if (!hip) return status;
    if (axes == 3 && !parms) return memkind_refuse_(hip);
    if (axes == 3) memkind_read_3d_(&copy, (memcpy(&given, parms, sizeof given), &given));
    else memkind_read_2d_(&copy, axes, (uintptr_t)dst, dst_pitch, (uintptr_t)src, src_pitch, width, height);
    copy.blocking = blocking, copy.stream = (uintptr_t)stream;
#ifdef HIP_API_PER_THREAD_DEFAULT_STREAM
    if (copy.stream <= MEMKIND_LEGACY_STREAM_) copy.stream = MEMKIND_PER_THREAD_STREAM_;
#endif
    status = memkind_survey_(hip, &copy);
    if (status) return status == MEMKIND_INVALID_VALUE_ ? memkind_refuse_(hip) : status;
    copy.kind = memkind_kind_between_(copy.dst.memory.type, copy.src.memory.type);
    memkind_judge_(hip, &copy);
    return memkind_perform_(hip, &copy);
}

static inline int memkind_memcpy(void *dst, const void *src, size_t size) {
    return memkind_submit_(1, 1, NULL, NULL, dst, size, src, size, size, 1);
}

static inline int memkind_memcpy_async(void *dst, const void *src, size_t size, void *stream) {
    return memkind_submit_(1, 0, stream, NULL, dst, size, src, size, size, 1);
}

static inline int memkind_memcpy2d(void *dst, size_t dst_pitch, const void *src, size_t src_pitch,
                                   size_t width, size_t height) {
    return memkind_submit_(2, 1, NULL, NULL, dst, dst_pitch, src, src_pitch, width, height);
}

static inline int memkind_memcpy2d_async(void *dst, size_t dst_pitch, const void *src, size_t src_pitch,
                                         size_t width, size_t height, void *stream) {
    return memkind_submit_(2, 0, stream, NULL, dst, dst_pitch, src, src_pitch, width, height);
}

static inline int memkind_memcpy3d(const void *parms) {
    return memkind_submit_(3, 1, NULL, parms, NULL, 0, NULL, 0, 0, 0);
}

static inline int memkind_memcpy3d_async(const void *parms, void *stream) {
    return memkind_submit_(3, 0, stream, parms, NULL, 0, NULL, 0, 0, 0);
}

#endif
