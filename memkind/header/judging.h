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
