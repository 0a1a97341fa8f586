/* ---- A copy or a fill of host memory as a graph's host function, where HIP's own node goes wrong ---- */

typedef struct { uintptr_t first; size_t pitch, slice; } memkind_rows_;
typedef struct { memkind_rows_ dst, src; memkind_extent extent; uint32_t is_fill, pattern; } memkind_host_job_;

static inline memkind_rows_ memkind_rows_on_host_(const memkind_side_ *side) {
    const memkind_rows_ rows = {side->memory.host + (side->address - side->pointer), side->pitch, side->slice};
    return rows;
}

static inline void memkind_run_host_job_(void *of_job) {
    const memkind_host_job_ *job = (const memkind_host_job_ *)of_job;
    size_t width = job->extent.width, row, done;
    for (row = 0; row < job->extent.height * job->extent.depth; row++) {
        size_t y = row % job->extent.height, z = row / job->extent.height;
        char *dst = (char *)(job->dst.first + z * job->dst.slice + y * job->dst.pitch);
        const char *src = (const char *)(job->src.first + z * job->src.slice + y * job->src.pitch);
        if (job->is_fill) memcpy(dst, &job->pattern, width < 4 ? width : 4);
        else memmove(dst, src, width);
        for (done = 4; job->is_fill && done < width; done *= 2)
            memcpy(dst + done, dst, width - done < done ? width - done : done);
    }
}

/* A graph may be cloned and launched at any time, so the job is never freed. */
static inline int memkind_capture_on_host_(const memkind_runtime_ *hip, const memkind_copy_ *copy) {
    const memkind_host_job_ job = {memkind_rows_on_host_(&copy->dst), memkind_rows_on_host_(&copy->src),
                                   {copy->width, copy->height, copy->depth}, copy->item, copy->pattern};
    void *kept = malloc(sizeof job);
    if (!kept) return MEMKIND_OUT_OF_MEMORY_;
    return hip->launch_on_host(copy->stream, memkind_run_host_job_, memcpy(kept, &job, sizeof job));
}
