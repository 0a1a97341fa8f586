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
