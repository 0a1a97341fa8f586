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
