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
