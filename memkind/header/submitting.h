/* ---- From the interface to HIP ---- */

/* Whether HIP's blocking call would return before it is done. */
static inline int memkind_returns_early_(const memkind_runtime_ *hip, const memkind_copy_ *copy) {
    const memkind_memory_ *dst = &copy->dst.memory, *src = &copy->src.memory;
    if (copy->item)
        return hip->version >= 504 && dst->type == MEMKIND_DEVICE && copy->dst.address == dst->base;
    if (!hip->has[MEMKIND_DEVICE_COPY_RETURNS_EARLY_]) return 0;
    if (copy->axes > 1) return copy->kind == MEMKIND_ON_DEVICE_;
    return memkind_kind_between_(dst->type, src->type) == MEMKIND_ON_DEVICE_ && dst->device == src->device;
}

/* Carries out a verdict. A blocking copy on a stream is that of hipMemcpyWithStream or an _spt call. */
static inline int memkind_perform_(const memkind_runtime_ *hip, const memkind_copy_ *copy) {
    int status, is_skipped = copy->item || copy->faults[MEMKIND_EMPTY_COPY_REFUSED_] ||
                             copy->faults[MEMKIND_CAPTURED_EMPTY_MISHANDLED_];
    if (copy->overruns || copy->is_refused) return memkind_refuse_(hip);
    if (is_skipped && memkind_is_empty_(copy))
        return hip->get_device(&status); /* it succeeds, and leaves the last error as a copy would */
    if (!copy->item && (copy->is_malformed || memkind_is_empty_(copy)))
        status = memkind_call_hip_(hip, copy, copy->axes);
    else if (copy->on_host) status = memkind_capture_on_host_(hip, copy);
    else if (copy->gpu != copy->stream_gpu) status = memkind_send_on_owner_(hip, copy);
    else status = copy->item ? memkind_fill_(hip, copy) : memkind_send_(hip, *copy);
    if (status || !copy->blocking || !(copy->stream || copy->item) || memkind_returns_early_(hip, copy))
        return status;
    return memkind_is_captured_(hip, copy) ? 0 : hip->synchronize(copy->stream);
}

/* Gives a call that has been read its verdict. Returns an error if it is refused, or cannot be judged. */
static inline int memkind_prepare_(const memkind_runtime_ *hip, memkind_copy_ *copy, void *stream) {
    const memkind_side_ *dst = &copy->dst, *src = &copy->src;
    int status, is_unsound = copy->item && copy->is_malformed;
    copy->stream = (uintptr_t)stream;
#ifdef HIP_API_PER_THREAD_DEFAULT_STREAM
    if (copy->stream <= MEMKIND_LEGACY_STREAM_) copy->stream = MEMKIND_PER_THREAD_STREAM_;
#endif
    status = memkind_survey_(hip, copy);
    if (status) return status == MEMKIND_INVALID_VALUE_ ? memkind_refuse_(hip) : status;
    copy->kind = memkind_kind_between_(dst->memory.type, src->memory.type);
    if (copy->item) memkind_judge_fill_(hip, copy);
    else memkind_judge_(hip, copy);
    /* Told that either is device memory, HIP would refuse two addresses that it does not know. */
    if (!copy->kind && !dst->memory.size && !src->memory.size && !memkind_is_empty_(copy))
        is_unsound |= !memkind_is_readable_(dst->pointer) || !memkind_is_readable_(src->pointer);
    copy->is_refused |= is_unsound && !memkind_is_empty_(copy);
    return copy->overruns || copy->is_refused ? memkind_refuse_(hip) : 0;
}

/* Null stands for a 3D copy that was given no parameters. */
static inline int memkind_submit_(memkind_copy_ *copy, int blocking, void *stream) {
    memkind_runtime_ own;
    int status = 0;
    const memkind_runtime_ *hip = memkind_find_(&own, &status);
    if (!hip) return status;
    if (!copy) return memkind_refuse_(hip);
    copy->blocking = blocking, status = memkind_prepare_(hip, copy, stream);
    return status ? status : memkind_perform_(hip, copy);
}

static inline int memkind_submit_2d_(int axes, int blocking, void *stream, void *dst, size_t dst_pitch,
                                     const void *src, size_t src_pitch, size_t width, size_t height) {
    memkind_copy_ copy;
    memkind_read_2d_(&copy, axes, (uintptr_t)dst, dst_pitch, (uintptr_t)src, src_pitch, width, height);
    return memkind_submit_(&copy, blocking, stream);
}

static inline int memkind_submit_3d_(int blocking, void *stream, const void *parms) {
    memkind_memcpy3d_parms given;
    memkind_copy_ copy;
    if (parms) memkind_read_3d_(&copy, (memcpy(&given, parms, sizeof given), &given));
    return memkind_submit_(parms ? &copy : NULL, blocking, stream);
}

static inline int memkind_submit_fill_(int axes, int blocking, void *stream, void *dst, size_t pitch,
                                       size_t rows, int value, size_t width, size_t height, size_t depth) {
    const memkind_extent extent = {width, height, depth};
    memkind_copy_ fill;
    memkind_read_fill_(&fill, axes, (uintptr_t)dst, pitch, rows, extent, 1, (uint32_t)value);
    return memkind_submit_(&fill, blocking, stream);
}

MEMKIND_API_ int memkind_memcpy(void *dst, const void *src, size_t size) {
    return memkind_submit_2d_(1, 1, NULL, dst, size, src, size, size, 1);
}

MEMKIND_API_ int memkind_memcpy_async(void *dst, const void *src, size_t size, void *stream) {
    return memkind_submit_2d_(1, 0, stream, dst, size, src, size, size, 1);
}

MEMKIND_API_ int memkind_memcpy2d(void *dst, size_t dst_pitch, const void *src, size_t src_pitch,
                                  size_t width, size_t height) {
    return memkind_submit_2d_(2, 1, NULL, dst, dst_pitch, src, src_pitch, width, height);
}

MEMKIND_API_ int memkind_memcpy2d_async(void *dst, size_t dst_pitch, const void *src, size_t src_pitch,
                                        size_t width, size_t height, void *stream) {
    return memkind_submit_2d_(2, 0, stream, dst, dst_pitch, src, src_pitch, width, height);
}

MEMKIND_API_ int memkind_memcpy3d(const void *parms) { return memkind_submit_3d_(1, NULL, parms); }

MEMKIND_API_ int memkind_memcpy3d_async(const void *parms, void *stream) {
    return memkind_submit_3d_(0, stream, parms);
}

MEMKIND_API_ int memkind_memcpy_batch_async(void *const *dsts, const void *const *srcs, const size_t *sizes,
                                            size_t count, void *stream) {
    memkind_runtime_ own;
    memkind_copy_ copy;
    int status = 0, is_checked;
    size_t index;
    const memkind_runtime_ *hip = memkind_find_(&own, &status);
    if (!hip) return status;
    if (count && (!dsts || !srcs || !sizes || count > INTPTR_MAX / sizeof *sizes))
        return memkind_refuse_(hip);
    for (is_checked = 0; is_checked < 2; is_checked++) {
        for (index = 0; index < count && !status; index++) {
            size_t size = sizes[index];
            if (!size) continue;
            memkind_read_2d_(&copy, 1, (uintptr_t)dsts[index], size, (uintptr_t)srcs[index], size, size, 1);
            if (copy.is_malformed || size > INTPTR_MAX) return memkind_refuse_(hip);
            status = memkind_prepare_(hip, &copy, stream);
            if (is_checked && !status) status = memkind_perform_(hip, &copy);
        }
    }
    return status;
}

MEMKIND_API_ int memkind_memset(void *dst, int value, size_t size) {
    return memkind_submit_fill_(1, 1, NULL, dst, size, 0, value, size, 1, 1);
}

MEMKIND_API_ int memkind_memset_async(void *dst, int value, size_t size, void *stream) {
    return memkind_submit_fill_(1, 0, stream, dst, size, 0, value, size, 1, 1);
}

MEMKIND_API_ int memkind_memset2d(void *dst, size_t pitch, int value, size_t width, size_t height) {
    return memkind_submit_fill_(2, 1, NULL, dst, pitch, 0, value, width, height, 1);
}

MEMKIND_API_ int memkind_memset2d_async(void *dst, size_t pitch, int value, size_t width, size_t height,
                                        void *stream) {
    return memkind_submit_fill_(2, 0, stream, dst, pitch, 0, value, width, height, 1);
}

MEMKIND_API_ int memkind_memset3d(memkind_pitched_ptr dst, int value, memkind_extent extent) {
    return memkind_submit_fill_(3, 1, NULL, dst.ptr, dst.pitch, dst.ysize, value, extent.width, extent.height,
                                extent.depth);
}

MEMKIND_API_ int memkind_memset3d_async(memkind_pitched_ptr dst, int value, memkind_extent extent,
                                        void *stream) {
    return memkind_submit_fill_(3, 0, stream, dst.ptr, dst.pitch, dst.ysize, value, extent.width,
                                extent.height, extent.depth);
}
