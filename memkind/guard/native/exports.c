/* memkind.h and the guard's review as a plain library, for the drop-ins and the fuzzer. See rules.py. */
#include "forms.c"
#include "verdict.c"
#include "fill_verdict.c"
#include "review.c"

#define EXPORT __attribute__((visibility("default")))

EXPORT const size_t rules_bytes = sizeof(memkind_runtime_), structure_bytes = sizeof(Structure);

EXPORT const Call *guarded_call(int number) { return number < CALL_COUNT ? &CALLS[number] : NULL; }

/* `library` is a handle from dlopen: of a runtime, or of a library that links one. */
EXPORT int start_rules(memkind_runtime_ *hip, void *library) {
    return memkind_bind_(hip, dlsym, library) ? MEMKIND_NOT_SUPPORTED_ : memkind_start_(hip);
}

/* The drop-ins' own copies wait too. */
EXPORT int apply_rules(const memkind_runtime_ *hip, const Call *call, Arguments *arguments,
                       Structure *structure) {
    return review_call(&(Review){.hip = hip, .mode = WAITS, .call = call}, arguments, structure);
}

EXPORT int make_batch(const Arguments *call) {
    return memkind_memcpy_batch_async((void *)call->dst, (void *)call->src, (void *)call->width, call->count,
                                      (void *)call->stream);
}

EXPORT int make_fill(int axes, int blocking, const Arguments *call) {
    const memkind_pitched_ptr block = {(void *)call->dst, call->dst_pitch, 0, call->dst_rows};
    const memkind_extent extent = {call->width, call->height, call->depth};
    void *dst = block.ptr, *stream = (void *)call->stream;
    size_t pitch = block.pitch, width = extent.width, height = extent.height;
    int value = (int)call->value;
    if (axes == 1)
        return blocking ? memkind_memset(dst, value, width) : memkind_memset_async(dst, value, width, stream);
    if (axes == 2)
        return blocking ? memkind_memset2d(dst, pitch, value, width, height)
                        : memkind_memset2d_async(dst, pitch, value, width, height, stream);
    return blocking ? memkind_memset3d(block, value, extent)
                    : memkind_memset3d_async(block, value, extent, stream);
}

EXPORT int make_copy(int axes, int blocking, const Arguments *call) {
    void *dst = (void *)call->dst, *src = (void *)call->src, *stream = (void *)call->stream;
    size_t dst_pitch = call->dst_pitch, src_pitch = call->src_pitch;
    size_t width = call->width, height = call->height;
    if (axes == 1)
        return blocking ? memkind_memcpy(dst, src, width) : memkind_memcpy_async(dst, src, width, stream);
    if (axes == 2)
        return blocking ? memkind_memcpy2d(dst, dst_pitch, src, src_pitch, width, height)
                        : memkind_memcpy2d_async(dst, dst_pitch, src, src_pitch, width, height, stream);
    return blocking ? memkind_memcpy3d((void *)call->parms)
                    : memkind_memcpy3d_async((void *)call->parms, stream);
}

/* The header's reading of a 3D call, for the drop-ins. It needs no runtime, and so serves on CUDA too. */
typedef struct {
    size_t dst, dst_pitch, dst_slice, src, src_pitch, src_slice, width, height, depth;
    int kind, has_array, lacks_side, is_disputed;
    memkind_call3d_ restated; /* or if it is disputed, as it was given */
} Box;

/* CUDA takes a position in slices of unstated size if it copies one, but starts elsewhere than HIP. */
static int skips_unsized(memkind_pos at, memkind_pitched_ptr in) { return at.z && !(in.pitch && in.ysize); }

EXPORT void read_box(const void *address, int on_cuda, Box *box) {
    memkind_call3d_ call;
    memkind_copy_ copy;
    const memkind_side_ *dst = &copy.dst, *src = &copy.src;
    const memkind_memcpy3d_parms *given = memcpy(&call, address, sizeof call);
    memkind_read_3d_(&copy, given);
    int skips = skips_unsized(given->dstPos, given->dstPtr) || skips_unsized(given->srcPos, given->srcPtr);
    *box = (Box){dst->address, dst->pitch, dst->slice, src->address, src->pitch, src->slice,
                 copy.width, copy.height, copy.depth, call.kind, .has_array = dst->is_array || src->is_array,
                 .lacks_side = !dst->pointer || !src->pointer, .restated = call,
                 .is_disputed = copy.is_malformed || (on_cuda && copy.depth == 1 && skips)};
    if (!box->is_disputed && !memkind_is_empty_(&copy)) memkind_restate_(&copy, &box->restated.parms);
}

EXPORT int classify(const void *address, memkind_pointer_info *info) {
    return memkind_classify(address, info);
}
