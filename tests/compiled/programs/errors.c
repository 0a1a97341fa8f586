/* A second translation unit of boxes.c: what the header refuses, and what hipGetLastError then says. */
#include <memkind.h>

#include "hip.h"

enum { INVALID_VALUE = 1, INVALID_PITCH = 12, INVALID_DEVICE = 101 };

#define REFUSES(call, status) REQUIRE((call) == status && hipGetLastError() == status)

void check_errors(void) {
    char host[256] = "", ones[256], *gpu;
    void *block;
    int version;
    memkind_pointer_info info;
    memkind_memcpy3d_parms box = {NULL, {0, 0, 0}, {host, 16, 0, 2},
                                  NULL, {0, 0, 0}, {NULL, 16, 0, 2}, {8, 2, 1}};
    REQUIRE(!hipMalloc(&block, 64) && !memkind_memcpy(gpu = block, host, 64));
    REQUIRE(!memkind_classify(gpu + 5, &info) && info.type == MEMKIND_DEVICE);
    REQUIRE(info.base == gpu && info.size == 64);
    REQUIRE(!memkind_classify(NULL, &info) && info.type == MEMKIND_PAGEABLE && info.device == -1);
    REQUIRE(!memkind_classify(host, &info) && info.host_address == host && !hipGetLastError());
    REQUIRE(memkind_classify(host, NULL) == INVALID_VALUE);
    REQUIRE(memkind_resolve_kind(gpu, host, NULL) == INVALID_VALUE);

    memset(ones, 1, sizeof ones);
    REFUSES(memkind_memcpy(gpu + 1, ones, 64), INVALID_VALUE);
    REFUSES(memkind_memcpy(NULL, ones, 1), INVALID_VALUE);
    REFUSES(memkind_memcpy2d(gpu + 9, 16, ones, 16, 8, 4), INVALID_VALUE);
    REFUSES(memkind_memcpy2d(ones, 16, gpu + 9, 16, 8, 4), INVALID_VALUE);
    REFUSES(memkind_memcpy2d(gpu, SIZE_MAX / 2 + 1, ones, 8, 8, 3), INVALID_VALUE); /* it wraps to 8 bytes */
    REFUSES(memkind_memcpy2d(gpu, 4, ones, 8, 8, 2), INVALID_PITCH);
    REFUSES(memkind_memcpy2d_async(gpu, 8, ones, 8, 8, 2, ones), INVALID_VALUE); /* that is no stream */
    REFUSES(memkind_memcpy3d(NULL), INVALID_VALUE);
    REFUSES(memkind_memcpy3d(&box), INVALID_VALUE);
    box.srcPtr.ptr = ones, box.dstPtr.ptr = gpu, box.dstPos.z = 2;
    REFUSES(memkind_memcpy3d(&box), INVALID_VALUE);
    box.dstPos.z = (size_t)1 << 59; /* it wraps to 0 */
    REFUSES(memkind_memcpy3d(&box), INVALID_VALUE);
    REQUIRE(!memkind_memcpy(ones, gpu, 64) && !memcmp(ones, host, 64));

    REQUIRE(!memkind_memcpy2d(NULL, 0, NULL, 0, 0, 3));
    REQUIRE(!memkind_memcpy(NULL, NULL, 0) && !hipGetLastError());
    REQUIRE(!memkind_memcpy2d_async(gpu, 8, host, 8, 8, 2, (void *)1) && !hipDeviceSynchronize());

    /* Until 7.0, any call erases the error of an earlier one. */
    REQUIRE(!hipRuntimeGetVersion(&version) && hipSetDevice(99) == INVALID_DEVICE);
    REQUIRE(!memkind_memcpy2d(gpu + 8, 16, host, 8, 8, 2) && !memkind_memcpy2d(NULL, 0, NULL, 0, 0, 3));
    REQUIRE(hipGetLastError() == (version < 70000000 ? 0 : INVALID_DEVICE));
}
