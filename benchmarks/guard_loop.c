/* For guard_cost.py: Python's own cost per call would hide the guard's. */
#include <stddef.h>

typedef int (*Copy)(void *, size_t, const void *, size_t, size_t, size_t, int, void *);

int copy_tiles(Copy copy, int count, void *dst, const void *src, void *stream) {
    int status = 0;
    while (count-- && !status) status = copy(dst, 128, src, 128, 64, 16, 4 /* hipMemcpyDefault */, stream);
    return status;
}
