/* A user's own preload, which wraps one call. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

#include "hip.h"

int hipMemcpy2D(void *dst, size_t dst_pitch, const void *src, size_t src_pitch, size_t width, size_t height,
                int kind) {
    int (*next)(void *, size_t, const void *, size_t, size_t, size_t, int);
    void *found = dlsym(RTLD_NEXT, "hipMemcpy2D");
    memcpy(&next, &found, sizeof found);
    printf("traced %d\n", kind);
    return next(dst, dst_pitch, src, src_pitch, width, height, kind);
}
