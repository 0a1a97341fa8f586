/* ---- The runtime: finding it, and what its version gets wrong ---- */

/* Each quirk that C code names: its first and last HIP version (506 is 5.6). */
#define MEMKIND_QUIRKS_(X) @QUIRKS@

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
