/* memkind.h and the guard's review as a plain library, for the drop-ins and the fuzzer. See rules.py. */
#include "forms.c"
#include "review.c"

#define EXPORT __attribute__((visibility("default")))

typedef struct {
    memkind_runtime_ hip;
    Fill fill;
} Rules;

EXPORT const size_t rules_bytes = sizeof(Rules), structure_bytes = sizeof(Structure);

EXPORT const Call *guarded_call(int number) { return number < CALL_COUNT ? &CALLS[number] : NULL; }

/* `library` is a handle from dlopen: of a runtime, or of a library that links one. */
EXPORT int start_rules(Rules *rules, void *library) {
    rules->fill = (Fill)(uintptr_t)dlsym(library, "hipMemset2DAsync");
    return memkind_bind_(&rules->hip, dlsym, library) ? MEMKIND_NOT_SUPPORTED_ : memkind_start_(&rules->hip);
}

EXPORT int review_call(const Rules *rules, const Call *call, Arguments *arguments, Structure *structure) {
    int faults;
    return review(&rules->hip, rules->fill, call, arguments, structure, &faults);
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

EXPORT int classify(const void *address, memkind_pointer_info *info) {
    return memkind_classify(address, info);
}
