/* Decides what becomes of one call. A call that no fault touches is left exactly as it is. */
/* hipMemset2DAsync */
typedef int (*Fill)(uintptr_t dst, size_t pitch, int value, size_t width, size_t height, uintptr_t stream);

enum { FORWARD = -1, OVERRUN = MEMKIND_QUIRK_COUNT_ };

/* Whether a fault can have given wrong results with no sign, which is what a user most needs to know. */
#define IS_SILENT(name, first, last, is_silent) is_silent,
static const char SILENT[OVERRUN + 1] = {0, MEMKIND_QUIRKS_(IS_SILENT) 1};

static int is_pinned_or_managed(const memkind_side_ *side) {
    return (side->memory.type == MEMKIND_PINNED || side->memory.type == MEMKIND_MANAGED) &&
           !side->memory.hsa_type;
}

/* Notes a fault, if this release has it and the call can take the remedy. */
static void avoid(const memkind_runtime_ *hip, Reading *reading, int quirk, int remedy) {
    if (remedy == RESTATE && !reading->copy.parms) remedy = REMAKE;
    if (remedy == REMAKE && reading->copy.is_one_call) return;
    if (memkind_note_(hip, &reading->copy, quirk)) reading->remedies |= remedy;
}

static void refuse(const memkind_runtime_ *hip, Reading *reading, int quirk) {
    reading->copy.is_refused |= memkind_note_(hip, &reading->copy, quirk);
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
    const memkind_copy_ *copy = &reading->copy;
    const memkind_side_ *dst = &copy->dst, *src = &copy->src;
    if (copy->is_malformed) { /* HIP cannot refuse what it never reads */
        if (form == DRIVER_2D && has_bad_pitch(copy, dst))
            refuse(hip, reading, MEMKIND_CAPTURED_DRIVER_PITCH_WRONG_);
        if (form == DRIVER_3D && !copy->is_node && (dst->pitch | src->pitch) > INTPTR_MAX)
            refuse(hip, reading, MEMKIND_DRIVER_3D_NOT_CAPTURED_);
        if (form != DRIVER_3D || !copy->is_node) return;
        if (has_bad_pitch(copy, dst) || has_bad_pitch(copy, src))
            refuse(hip, reading, MEMKIND_DRIVER_NODE_ACCEPTS_NARROW_PITCH_);
        if (!(dst->is_array || dst->pointer) || !(src->is_array || src->pointer))
            refuse(hip, reading, MEMKIND_DRIVER_NODE_ACCEPTS_NULL_);
        return;
    }
    if (form == DRIVER_3D && copy->is_node) return;
    if (form == DRIVER_3D) avoid(hip, reading, MEMKIND_DRIVER_3D_NOT_CAPTURED_, REMAKE);
    if (labels_host_as_device(reading)) avoid(hip, reading, MEMKIND_CAPTURED_COPY_NEVER_RUNS_, RELABEL);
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

static int fills_one_row(const memkind_runtime_ *hip, memkind_copy_ *block) {
    if (block->height < 2 || block->dst.pitch == block->width || !is_pinned_or_managed(&block->dst)) return 0;
    if (block->dst.memory.type == MEMKIND_MANAGED)
        return memkind_note_(hip, block, MEMKIND_MANAGED_MEMSET_FILLS_ONE_ROW_);
    /* Captured rows would all be lost, where the whole call may not be. */
    if (hip->has[MEMKIND_PINNED_MEMSET_NODE_LOST_] && memkind_is_captured_(hip, block)) return 0;
    return memkind_note_(hip, block, MEMKIND_MEMSET_FILLS_ONE_ROW_) ||
           memkind_note_(hip, block, MEMKIND_MEMSET_FILLS_ONE_ROW_AGAIN_);
}

static int review_memset(const memkind_runtime_ *hip, Fill fill, memkind_copy_ *block, int value) {
    const memkind_side_ *dst = &block->dst;
    int status = 0;
    if (memkind_is_empty_(block) || block->is_malformed) return FORWARD;
    if (dst->memory.is_unmapped) { /* a graph may find it mapped by its launch */
        if (memkind_is_captured_(hip, block)) return FORWARD;
        block->is_refused = memkind_note_(hip, block, MEMKIND_UNMAPPED_TAKEN_FOR_PAGEABLE_);
        return block->is_refused ? memkind_refuse_(hip) : FORWARD;
    }
    if ((block->overruns = !memkind_is_in_bounds_(hip, block, dst))) return memkind_refuse_(hip);
    if (!fills_one_row(hip, block)) return FORWARD;
    for (size_t slice = 0; slice < block->depth && !status; slice++)
        for (size_t row = 0; row < block->height && !status; row++)
            status = fill(dst->address + slice * dst->slice + row * dst->pitch, block->width, value,
                          block->width, 1, block->stream);
    return status || !block->blocking ? status : hip->synchronize(block->stream);
}

/* Of a node, if it could be cut and moved. Those remain, and may be worse than the refusal that is cured. */
static int has_other_faults(const memkind_runtime_ *hip, memkind_copy_ node) {
    int faults_of_form = node.fault_count;
    node.is_one_call = 0;
    memkind_judge_(hip, &node);
    return node.fault_count != faults_of_form;
}

static int review_copy(const memkind_runtime_ *hip, Form form, Reading *reading) {
    memkind_copy_ *copy = &reading->copy;
    /* A node or a copy with a texture array gets only what other arguments can give. */
    copy->is_one_call = copy->is_node || copy->dst.is_array || copy->src.is_array;
    if (copy->axes > 1) review_form(hip, form, reading);
    if (copy->is_refused) return memkind_refuse_(hip);
    if (reading->remedies & RELABEL)
        reading->dst_label = true_label(&copy->dst), reading->src_label = true_label(&copy->src);
    copy->kind = kind_of(reading);
    if (copy->is_node && reading->remedies == RESTATE && has_other_faults(hip, *copy))
        memkind_leave_to_hip_(copy);
    int faults_of_form = copy->fault_count;
    memkind_judge_(hip, copy);
    int needs_header = copy->overruns || copy->fault_count > faults_of_form || reading->remedies & REMAKE;
    /* The header can pass on a malformed call only in one of its own forms. */
    int is_left = copy->is_malformed && !copy->overruns && !copy->is_refused && !memkind_is_empty_(copy);
    return needs_header && !is_left ? memkind_perform_(hip, copy) : FORWARD;
}

static int worst_fault(const memkind_copy_ *copy) {
    int worst = MEMKIND_NO_QUIRK_;
    if (copy->overruns) return OVERRUN;
    for (int quirk = 0; quirk < MEMKIND_QUIRK_COUNT_ && copy->fault_count; quirk++)
        if (copy->faults[quirk] && (!worst || SILENT[quirk] > SILENT[worst])) worst = quirk;
    return worst;
}

/* FORWARD if HIP is now to get the call, with `arguments` as they are left, which may point to `structure`.
 * Otherwise the call has been made or refused, and this is its status. Sets `fault` to the worst avoided,
 * and negates that if the call was refused. */
int review(const memkind_runtime_ *hip, Fill fill, const Call *call, Arguments *arguments,
           Structure *structure, int *fault) {
    Reading reading;
    memkind_copy_ *copy = &reading.copy;
    int status;
    *fault = MEMKIND_NO_QUIRK_;
    if (!read_call(hip, call->form, arguments, structure, &reading)) return FORWARD;
    copy->blocking = call->flags & BLOCKING, copy->stream = arguments->stream;
    if (call->flags & PER_THREAD && copy->stream <= MEMKIND_LEGACY_STREAM_) {
        if (copy->stream) memkind_note_(hip, copy, MEMKIND_LEGACY_STREAM_CRASHES_);
        copy->stream = MEMKIND_PER_THREAD_STREAM_;
    }
    if (memkind_survey_(hip, copy)) return FORWARD;
    copy->is_node = call->flags & NODE;
    status = call->form == MEMSET ? review_memset(hip, fill, copy, (int)arguments->value)
                                  : review_copy(hip, call->form, &reading);
    if (status == FORWARD && copy->fault_count) amend_call(hip, &reading, arguments, structure);
    *fault = copy->is_refused ? -worst_fault(copy) : worst_fault(copy);
    return status;
}
