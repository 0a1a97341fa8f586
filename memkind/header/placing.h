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
