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
