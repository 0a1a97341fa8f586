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
