#include "review.h"

static int is_pinned_or_managed(const memkind_side_ *side) {
    return (side->memory.type == MEMKIND_PINNED || side->memory.type == MEMKIND_MANAGED) &&
           !side->memory.hsa_type;
}

/* The faults of one side of a 2D or 3D copy, on any release. `given` is null unless the call has one. */
static int faults_of_side(const memkind_copy_ *copy, const memkind_side_ *side, Label label,
                          const memkind_pos *at, const memkind_pitched_ptr *given) {
    size_t position = side->address - side->pointer, slice = given ? given->xsize * given->ysize : 0;
    int faults = 0, steps_slices = copy->depth > 1 || position >= side->slice;
    if (label == UNIFIED && is_pinned_or_managed(side) && side->pointer != side->memory.base)
        faults |= MEMKIND_DEFAULT_KIND_OFFSET_;
    if (copy->is_malformed) return faults;
    if (side->pitch > UINT32_MAX || (steps_slices && side->slice > UINT32_MAX))
        faults |= MEMKIND_PITCH_TRUNCATED_;
    if (!side->memory.size || side->memory.hsa_type) return faults;
    if (position == memkind_end_(copy, side) - side->address) faults |= MEMKIND_POSITION_MISCHECKED_;
    /* HIP's own test, which counts whole slices only. */
    if (slice && given->xsize * (given->ysize - at->y) * (side->memory.size / slice - at->z) <
                     copy->width * copy->height * copy->depth)
        faults |= MEMKIND_VOLUME_MISCHECKED_;
    return faults;
}

/* A driver-style call has two pointers for a side, and its caller need set only one. */
static int faults_of_pointers(const Reading *reading) {
    const memkind_copy_ *copy = &reading->copy;
    if (!reading->dst_place || reading->dst_place->device == reading->dst_place->host) return 0;
    if (reading->dst_label == HOST && copy->dst.memory.size) return FAULTS_OF_POINTERS;
    int is_download = reading->src_label == UNIFIED ? copy->src.memory.size != 0 : reading->src_label != HOST;
    return reading->dst_label == UNIFIED && !copy->dst.memory.size && is_download
               ? MEMKIND_DRIVER_POINTERS_CONFUSED_ : 0;
}

static int faults_of_capture(const Call *call, const Reading *reading) {
    const memkind_side_ *dst = &reading->copy.dst, *src = &reading->copy.src;
    int faults = call->form == DRIVER_3D ? MEMKIND_DRIVER_3D_NOT_CAPTURED_ : 0;
    if (reading->copy.is_malformed) { /* HIP cannot refuse a pitch that it never reads */
        int is_too_narrow = call->form == DRIVER_2D && !dst->is_array && dst->pitch < reading->copy.width;
        return is_too_narrow ? MEMKIND_CAPTURED_DRIVER_PITCH_WRONG_ : 0;
    }
    if (call->form == DRIVER_3D && call->flags & NODE) return 0;
    if (reading->dst_label == DEVICE && reading->src_label == DEVICE &&
        (is_pinned_or_managed(dst) || is_pinned_or_managed(src)))
        faults |= MEMKIND_CAPTURED_COPY_NEVER_RUNS_;
    if (call->form != DRIVER_2D) return faults;
    if ((reading->dst_label == UNIFIED && true_label(dst) == HOST) ||
        (reading->src_label == UNIFIED && true_label(src) == HOST))
        faults |= MEMKIND_CAPTURED_UNIFIED_IS_DEVICE_;
    return faults | (dst->pitch != src->pitch ? MEMKIND_CAPTURED_DRIVER_PITCH_WRONG_ : 0);
}

/* The faults that lie in how the caller put a 2D or 3D copy. */
static int faults_of_form(const memkind_runtime_ *hip, const Call *call, const Reading *reading) {
    const memkind_copy_ *copy = &reading->copy;
    const memkind_memcpy3d_parms *parms = copy->parms;
    if (memkind_is_empty_(copy) && !copy->dst.is_array && !copy->src.is_array) return 0;
    int faults = faults_of_side(copy, &copy->dst, reading->dst_label, parms ? &parms->dstPos : NULL,
                                parms ? &parms->dstPtr : NULL) |
                 faults_of_side(copy, &copy->src, reading->src_label, parms ? &parms->srcPos : NULL,
                                parms ? &parms->srcPtr : NULL);
    int if_captured = faults_of_capture(call, reading);
    int captured = (if_captured || call->form == DRIVER_2D) && memkind_is_captured_(hip, copy);
    if (captured) faults |= if_captured;
    if (!captured || call->form != DRIVER_2D) faults |= faults_of_pointers(reading);
    return faults ? faults & all_quirks_of(hip->version) : 0;
}

static int faults_of_memset(const memkind_copy_ *block) {
    if (block->height < 2 || block->dst.pitch == block->width || !is_pinned_or_managed(&block->dst)) return 0;
    return block->dst.memory.type == MEMKIND_MANAGED
               ? MEMKIND_MANAGED_MEMSET_FILLS_ONE_ROW_
               : MEMKIND_MEMSET_FILLS_ONE_ROW_ | MEMKIND_MEMSET_FILLS_ONE_ROW_AGAIN_;
}

static int review_memset(const memkind_runtime_ *hip, Fill fill, memkind_copy_ *block, int value) {
    const memkind_side_ *dst = &block->dst;
    int status = 0, faults;
    if (memkind_is_empty_(block) || block->is_malformed) return FORWARD;
    block->faults |= memkind_judge_bounds_(hip, block, dst);
    memkind_keep_whole_(block);
    if (block->faults & MEMKIND_OVERRUN_) return memkind_refuse_(hip);
    block->faults |= faults = faults_of_memset(block) & all_quirks_of(hip->version);
    if (!faults) return FORWARD;
    for (size_t slice = 0; slice < block->depth && !status; slice++)
        for (size_t row = 0; row < block->height && !status; row++)
            status = fill(dst->address + slice * dst->slice + row * dst->pitch, block->width, value,
                          block->width, 1, block->stream);
    return status || !block->blocking ? status : hip->synchronize(block->stream);
}

static int review_copy(const memkind_runtime_ *hip, const Call *call, Reading *reading) {
    memkind_copy_ *copy = &reading->copy;
    int amendable = MEMKIND_LEGACY_STREAM_CRASHES_ | FAULTS_OF_KIND | FAULTS_OF_POINTERS |
                    (copy->parms ? FAULTS_OF_3D_FORM : 0);
    if (copy->axes > 1) copy->faults |= faults_of_form(hip, call, reading);
    if (copy->is_malformed && copy->faults & MEMKIND_CAPTURED_DRIVER_PITCH_WRONG_)
        return memkind_refuse_(hip);
    if (copy->faults & FAULTS_OF_KIND)
        reading->dst_label = true_label(&copy->dst), reading->src_label = true_label(&copy->src);
    copy->kind = kind_of(reading);
    memkind_judge_(hip, copy);
    /* A node is one call, and so is a copy with a texture array. They get what other arguments can give. */
    if (call->flags & NODE || copy->dst.is_array || copy->src.is_array) {
        memkind_keep_whole_(copy);
        copy->faults &= amendable | MEMKIND_OVERRUN_;
    }
    if (copy->faults & MEMKIND_OVERRUN_) copy->faults = MEMKIND_OVERRUN_;
    return copy->faults & ~amendable ? memkind_perform_(hip, copy) : FORWARD;
}

int review(const memkind_runtime_ *hip, Fill fill, const Call *call, Arguments *arguments,
           Structure *structure, int *faults) {
    Reading reading;
    memkind_copy_ *copy = &reading.copy;
    int status;
    *faults = 0;
    if (!read_call(hip, call->form, arguments, structure, &reading)) return FORWARD;
    copy->blocking = call->flags & BLOCKING, copy->stream = arguments->stream;
    if (call->flags & PER_THREAD && copy->stream <= MEMKIND_LEGACY_STREAM_) {
        copy->faults = copy->stream ? hip->quirks & MEMKIND_LEGACY_STREAM_CRASHES_ : 0;
        copy->stream = MEMKIND_PER_THREAD_STREAM_;
    }
    if (memkind_survey_(hip, copy)) return FORWARD;
    copy->is_node = call->flags & NODE;
    status = call->form == MEMSET ? review_memset(hip, fill, copy, (int)arguments->value)
                                  : review_copy(hip, call, &reading);
    if (status == FORWARD && copy->faults) amend_call(hip, &reading, arguments, structure);
    *faults = copy->faults;
    return status;
}
