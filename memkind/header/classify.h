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
