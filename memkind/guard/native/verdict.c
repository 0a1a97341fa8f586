/* Adds to the header's verdict the faults that lie in how a caller put its copy. It changes nothing. */

static int is_pinned_or_managed(const memkind_side_ *side) {
    return (side->memory.type == MEMKIND_PINNED || side->memory.type == MEMKIND_MANAGED) &&
           !side->memory.hsa_type;
}

/* Notes a fault, if this release has it. It is left if the call cannot take the remedy. */
static void avoid(const memkind_runtime_ *hip, Reading *reading, int quirk, int remedy) {
    if (remedy == RESTATE && !reading->copy.parms) remedy = REMAKE;
    if (remedy == REMAKE && reading->copy.is_one_call) memkind_note_left_(hip, &reading->copy, quirk);
    else if (memkind_note_(hip, &reading->copy, quirk)) reading->remedies |= remedy;
}

/* One side of a 2D or 3D copy. `at` and `given` are null unless the call has them. */
static void review_side(const memkind_runtime_ *hip, Reading *reading, const memkind_side_ *side, Label label,
                        const memkind_pos *at, const memkind_pitched_ptr *given) {
    const memkind_copy_ *copy = &reading->copy;
    size_t position = side->address - side->pointer, slice = given ? given->xsize * given->ysize : 0;
    int steps_slices = copy->depth > 1 || position >= side->slice;
    if (label == UNIFIED && is_pinned_or_managed(side) && side->pointer != side->memory.base)
        avoid(hip, reading, MEMKIND_DEFAULT_KIND_OFFSET_, RELABEL);
    if (copy->is_malformed) return;
    if (side->pitch > UINT32_MAX || (steps_slices && side->slice > UINT32_MAX))
        avoid(hip, reading, MEMKIND_PITCH_TRUNCATED_, REMAKE);
    if (!side->memory.size || side->memory.hsa_type) return;
    if (position == memkind_end_(copy, side) - side->address)
        avoid(hip, reading, MEMKIND_POSITION_MISCHECKED_, RESTATE);
    /* HIP's own test, which counts whole slices only. */
    if (slice && given->xsize * (given->ysize - at->y) * (side->memory.size / slice - at->z) <
                     copy->width * copy->height * copy->depth)
        avoid(hip, reading, MEMKIND_VOLUME_MISCHECKED_, RESTATE);
}

/* A driver-style call has two pointers for a side, and its caller need set only one. */
static void review_pointers(const memkind_runtime_ *hip, Reading *reading) {
    const memkind_copy_ *copy = &reading->copy;
    if (!reading->dst_place || reading->dst_place->device == reading->dst_place->host) return;
    int is_known_host = reading->dst_label == HOST && copy->dst.memory.size;
    int is_download = reading->src_label == UNIFIED ? copy->src.memory.size != 0 : reading->src_label != HOST;
    if (is_known_host) avoid(hip, reading, MEMKIND_DRIVER_DOWNLOAD_MISPLACED_, SET_BOTH_POINTERS);
    if (is_known_host || (reading->dst_label == UNIFIED && !copy->dst.memory.size && is_download))
        avoid(hip, reading, MEMKIND_DRIVER_POINTERS_CONFUSED_, SET_BOTH_POINTERS);
}

static int labels_host_as_device(const Reading *reading) {
    return reading->dst_label == DEVICE && reading->src_label == DEVICE &&
           (is_pinned_or_managed(&reading->copy.dst) || is_pinned_or_managed(&reading->copy.src));
}

/* A negative pitch between single rows of pageable memory is one that HIP gets right. */
static int has_bad_pitch(const memkind_copy_ *copy, const memkind_side_ *side) {
    int is_negative = side->pitch > INTPTR_MAX && (copy->height > 1 || side->memory.size);
    return !side->is_array && (side->pitch < copy->width || is_negative);
}

static void review_capture(const memkind_runtime_ *hip, Form form, Reading *reading) {
    memkind_copy_ *copy = &reading->copy;
    const memkind_side_ *dst = &copy->dst, *src = &copy->src;
    if (form == DRIVER_3D && copy->is_node) memkind_note_left_(hip, copy, MEMKIND_DRIVER_NODE_FAILS_);
    if (form == DRIVER_3D && !copy->is_node && (dst->is_array || src->is_array))
        memkind_note_left_(hip, copy, MEMKIND_DRIVER_3D_NOT_CAPTURED_);
    if (copy->is_malformed) { /* HIP cannot refuse what it never reads */
        if (form == DRIVER_2D && has_bad_pitch(copy, dst))
            memkind_note_refusal_(hip, copy, MEMKIND_CAPTURED_DRIVER_PITCH_WRONG_);
        if (form == DRIVER_3D && !copy->is_node && (dst->pitch | src->pitch) > INTPTR_MAX)
            memkind_note_refusal_(hip, copy, MEMKIND_DRIVER_3D_NOT_CAPTURED_);
        if (form != DRIVER_3D || !copy->is_node) return;
        if (has_bad_pitch(copy, dst) || has_bad_pitch(copy, src))
            memkind_note_refusal_(hip, copy, MEMKIND_DRIVER_NODE_ACCEPTS_NARROW_PITCH_);
        if (!(dst->is_array || dst->pointer) || !(src->is_array || src->pointer))
            memkind_note_refusal_(hip, copy, MEMKIND_DRIVER_NODE_ACCEPTS_NULL_);
        return;
    }
    if (form == DRIVER_3D && copy->is_node) return;
    if (form == DRIVER_3D) avoid(hip, reading, MEMKIND_DRIVER_3D_NOT_CAPTURED_, REMAKE);
    /* HIP refuses an update that changes a kind. True labels would let one pass that it should refuse. */
    if (labels_host_as_device(reading))
        avoid(hip, reading, MEMKIND_CAPTURED_COPY_NEVER_RUNS_, reading->dst_place ? RELABEL : AVOID_KERNEL);
    if (form != DRIVER_2D) return;
    if ((reading->dst_label == UNIFIED && true_label(dst) == HOST) ||
        (reading->src_label == UNIFIED && true_label(src) == HOST))
        avoid(hip, reading, MEMKIND_CAPTURED_UNIFIED_IS_DEVICE_, RELABEL);
    if (dst->pitch != src->pitch) avoid(hip, reading, MEMKIND_CAPTURED_DRIVER_PITCH_WRONG_, REMAKE);
}

/* The faults that lie in how the caller put a 2D or 3D copy. */
static void review_form(const memkind_runtime_ *hip, Form form, Reading *reading) {
    const memkind_copy_ *copy = &reading->copy;
    const memkind_memcpy3d_parms *parms = copy->parms;
    if (memkind_is_empty_(copy) && !copy->dst.is_array && !copy->src.is_array) return;
    review_side(hip, reading, &copy->dst, reading->dst_label, parms ? &parms->dstPos : NULL,
                parms ? &parms->dstPtr : NULL);
    review_side(hip, reading, &copy->src, reading->src_label, parms ? &parms->srcPos : NULL,
                parms ? &parms->srcPtr : NULL);
    int captured = (reading->dst_place || labels_host_as_device(reading)) && memkind_is_captured_(hip, copy);
    if (captured) review_capture(hip, form, reading);
    if (!captured || form != DRIVER_2D) review_pointers(hip, reading);
}

/* New parameters for a 3D node. `node` is 0 unless it has been instantiated, and so must keep its kind. */
static void review_setter(const memkind_runtime_ *hip, uintptr_t node, Reading *reading) {
    int pageables = !reading->copy.dst.memory.size + !reading->copy.src.memory.size;
    memkind_call3d_ now = {.kind = 0};
    if (pageables && reading->parms->kind == MEMKIND_DEFAULT_KIND_ && !reading->copy.is_malformed)
        avoid(hip, reading, MEMKIND_PAGEABLE_NODE_NOT_SET_, RELABEL);
    if (pageables == 2 && !reading->copy.is_malformed)
        memkind_note_refusal_(hip, &reading->copy, MEMKIND_PAGEABLE_NODE_NOT_SET_);
    if (!node || !hip->has[MEMKIND_CAPTURED_COPY_NEVER_RUNS_] || reading->parms->kind != MEMKIND_ON_DEVICE_)
        return;
    if (!memkind_quietly_(hip, hip->get_copy_node(node, &now)) && now.kind == KIND_WITHOUT_COMPUTE_UNITS)
        avoid(hip, reading, MEMKIND_CAPTURED_COPY_NEVER_RUNS_, AVOID_KERNEL);
}

/* From 6.4, HIP can stage a node between the graph's GPU and one that is no peer, unless it uses a kernel. */
static int can_be_staged(const memkind_runtime_ *hip, const memkind_copy_ *node) {
    const memkind_side_ *dst = &node->dst, *src = &node->src;
    return hip->version >= 604 && dst->memory.type == src->memory.type && !memkind_needs_mapping_(hip, node) &&
           memkind_is_elsewhere_(node, dst) != memkind_is_elsewhere_(node, src) && !memkind_is_ipc_(hip, dst) &&
           !memkind_is_ipc_(hip, src);
}

/* A node cannot be cut or moved, so it keeps the faults that a call would be rid of that way. */
static void review_node(const memkind_runtime_ *hip, Reading *reading, int is_setter, int faults_of_form) {
    memkind_copy_ *node = &reading->copy, call = *node;
    const memkind_memory_ *dst = &node->dst.memory, *src = &node->src.memory;
    if (memkind_is_empty_(node)) memkind_note_left_(hip, node, MEMKIND_CAPTURED_EMPTY_MISHANDLED_);
    if (node->is_malformed || node->overruns || node->is_refused) return;
    if (node->axes == 1 && (dst->type == MEMKIND_PAGEABLE) != (src->type == MEMKIND_PAGEABLE) &&
        (hip->version < 506 ? is_setter : !node->kind))
        memkind_note_left_(hip, node, MEMKIND_HOST_NODE_REFUSED_);
    call.is_one_call = 0;
    memkind_judge_(hip, &call);
    if (call.faults[MEMKIND_CAPTURED_ELSEWHERE_WRONG_] && can_be_staged(hip, node)) {
        call.faults[MEMKIND_CAPTURED_ELSEWHERE_WRONG_] = 0, faults_of_form++;
        if (reading->parms && node->kind == MEMKIND_ON_DEVICE_)
            avoid(hip, reading, MEMKIND_CAPTURED_ELSEWHERE_WRONG_, AVOID_KERNEL);
    }
    /* The graph may be launched on another GPU, but that cannot help between two that are no peers. */
    reading->is_doubtful = call.faults[MEMKIND_CAPTURED_ELSEWHERE_WRONG_] &&
                           (dst->type != src->type || memkind_are_peers_(hip, dst->device, src->device));
    reading->is_doubtful |= call.on_host || call.faults[MEMKIND_CAPTURED_HOST_LINEAR_UNORDERED_];
    for (int quirk = 0; quirk < MEMKIND_QUIRK_COUNT_; quirk++)
        if (call.faults[quirk] && !node->faults[quirk]) memkind_note_left_(hip, node, quirk);
    /* Those may be worse than the refusal that would be cured. */
    if (reading->remedies == RESTATE && call.fault_count != faults_of_form)
        memkind_leave_to_hip_(hip, node, MEMKIND_NO_QUIRK_), reading->remedies = 0;
}

/* The calls that HIP does not put where the caller asks: in a graph, on a stream, or after other work. */
static void review_queueing(const memkind_runtime_ *hip, Form form, Reading *reading) {
    memkind_copy_ *copy = &reading->copy;
    int is_peer = form == PEER || form == PEER_3D;
    if (form == TO_SYMBOL || form == FROM_SYMBOL) { /* it is the current GPU's: OWNER_MISREPORTED */
        hip->get_device(&(form == TO_SYMBOL ? &copy->dst : &copy->src)->memory.device);
        if (copy->is_node) memkind_note_left_(hip, copy, MEMKIND_SYMBOL_NODE_REFUSED_);
        else if (copy->is_malformed && memkind_is_captured_(hip, copy))
            memkind_note_refusal_(hip, copy, MEMKIND_CAPTURED_SYMBOL_UNCHECKED_);
    } else if (memkind_is_captured_(hip, copy)) {
        avoid(hip, reading, is_peer ? MEMKIND_PEER_COPY_NOT_CAPTURED_ : MEMKIND_BATCH_NOT_CAPTURED_, REMAKE);
    } else if (is_peer && copy->blocking) {
        if (reading->dst_gpu != copy->gpu || reading->src_gpu != copy->gpu)
            avoid(hip, reading, MEMKIND_PEER_COPY_UNORDERED_, REMAKE);
        if (hip->has[MEMKIND_IPC_PEER_COPY_CRASHES_] && memkind_is_ipc_(hip, &copy->dst))
            avoid(hip, reading, MEMKIND_IPC_PEER_COPY_CRASHES_, REMAKE);
    } else if (form == PEER_3D && copy->stream) {
        avoid(hip, reading, MEMKIND_PEER_COPY_IGNORES_STREAM_, REMAKE);
    }
}

/* The fault, if the host would have to wait where HIP does not. */
static int lacks_wait(const memkind_runtime_ *hip, Form form, const Reading *reading) {
    const memkind_copy_ *copy = &reading->copy;
    int has_pageable_rows = copy->axes > 1 && copy->src.memory.type == MEMKIND_PAGEABLE;
    if (has_pageable_rows && copy->dst.memory.type == MEMKIND_PAGEABLE)
        return MEMKIND_PAGEABLE_COPY_UNORDERED_;
    if (reading->must_read_source) return MEMKIND_BATCH_SOURCE_READ_LATE_;
    if (!copy->blocking) return has_pageable_rows ? MEMKIND_PAGEABLE_SOURCE_READ_LATE_ : 0;
    int is_early = copy->axes > 1 && hip->version >= 700 && copy->kind == MEMKIND_DEFAULT_KIND_;
    int is_virtual = copy->dst.memory.is_virtual || copy->src.memory.is_virtual; /* and so every GPU's */
    is_early |= is_virtual && copy->axes == 1 && copy->dst.memory.type == copy->src.memory.type &&
                           hip->version < 702;
    return form == PEER || is_early || memkind_returns_early_(hip, copy)
               ? MEMKIND_DEVICE_COPY_RETURNS_EARLY_ : 0;
}

static void review_copy(const memkind_runtime_ *hip, const Call *call, const Arguments *arguments,
                        Reading *reading) {
    Form form = call->form;
    memkind_copy_ *copy = &reading->copy;
    const memkind_memory_ *dst = &copy->dst.memory, *src = &copy->src.memory;
    int is_unusual = (form >= PEER && form <= BATCH) || form >= PEER_3D;
    /* A node or a copy with a texture array gets only what other arguments can give. */
    copy->is_one_call |= copy->is_node || copy->dst.is_array || copy->src.is_array;
    if (copy->axes > 1) review_form(hip, form, reading);
    if (copy->is_refused) return;
    if (call->flags & SETTER && form == PARMS_3D) review_setter(hip, arguments->node, reading);
    if (is_unusual && !memkind_is_empty_(copy)) review_queueing(hip, form, reading);
    if (reading->remedies & RELABEL)
        reading->dst_label = true_label(&copy->dst), reading->src_label = true_label(&copy->src);
    copy->kind = kind_of(reading);
    int faults_of_form = copy->fault_count;
    memkind_judge_(hip, copy);
    if (copy->is_node) review_node(hip, reading, call->flags & SETTER, faults_of_form);
    else if (copy->fault_count > faults_of_form || (reading->remedies && !can_amend(form)))
        reading->remedies |= REMAKE;
    if (reading->remedies & AVOID_KERNEL && reading->remedies & REMAKE)
        copy->kind = memkind_kind_between_(dst->type, src->type);
    if ((dst->hsa_type && dst->type == MEMKIND_DEVICE) || (src->hsa_type && src->type == MEMKIND_DEVICE))
        memkind_note_left_(hip, copy, MEMKIND_HSA_MEMORY_MISREPORTED_);
    if (dst->is_virtual || src->is_virtual) memkind_note_left_(hip, copy, MEMKIND_VMM_COPIES_LOST_);
}
