/* A third translation unit of boxes.c: the header's memsets and its batch, at once and captured. */
#include <memkind.h>

#include "hip.h"

enum { BYTES = 1024, INVALID_VALUE = 1 };

#define REFUSES(call) REQUIRE((call) == INVALID_VALUE && hipGetLastError() == INVALID_VALUE)

static unsigned char zeros[BYTES], expected[BYTES], actual[BYTES];

static void expect(size_t start, size_t pitch, size_t slice, int value, memkind_extent extent) {
    for (size_t row = 0; row < extent.height * extent.depth; row++)
        memset(expected + start + row / extent.height * slice + row % extent.height * pitch, value,
               extent.width);
}

static void check(unsigned char *block) {
    REQUIRE(!hipDeviceSynchronize() && !memkind_memcpy(actual, block, BYTES));
    REQUIRE(!memcmp(actual, expected, BYTES) && !memkind_memcpy(block, zeros, BYTES));
}

static void check_block(unsigned char *block, unsigned char *source, void *stream) {
    const memkind_pitched_ptr padded = {block + 200, 8, 0, 3}, tight = {block + 300, 4, 4, 5};
    const memkind_extent extent = {4, 2, 3};
    void *dsts[] = {block + 500, NULL, block + 600}, *graph, *executable;
    const void *srcs[] = {source, NULL, source + 9};
    size_t sizes[] = {5, 0, 7};
    memset(expected, 0, BYTES);
    REQUIRE(!memkind_memcpy(block, zeros, BYTES));
    REFUSES(memkind_memset(block + 1, 1, BYTES));
    REFUSES(memkind_memset(NULL, 1, 1));
    REFUSES(memkind_memset(zeros, 1, 1));
    REFUSES(memkind_memset2d(block + BYTES - 67, 64, 1, 4, 2));
    REFUSES(memkind_memset2d(block, 3, 1, 4, 2));
    REFUSES(memkind_memset2d(block + 64, (size_t)-8, 1, 4, 2));
    REFUSES(memkind_memset3d_async(tight, 1, (memkind_extent){4, 2, 38}, stream));
    REFUSES(memkind_memset_async(block, 1, 1, zeros)); /* that is no stream */
    REFUSES(memkind_memcpy_batch_async(dsts, NULL, sizes, 3, stream));
    REFUSES(memkind_memcpy_batch_async(dsts, srcs, (size_t[]){5, 1, 7}, 3, stream));
    REFUSES(memkind_memcpy_batch_async(dsts, srcs, (size_t[]){5, 0, BYTES}, 3, stream));
    REQUIRE(!memkind_memset2d(NULL, 0, 1, 0, 3) && !memkind_memcpy_batch_async(NULL, NULL, NULL, 0, stream));
    check(block);

    expect(1, 0, 0, 0xFE, (memkind_extent){2, 1, 1}), expect(65, 16, 0, 2, (memkind_extent){5, 4, 1});
    expect(200, 8, 24, 3, extent), expect(300, 4, 20, 4, extent);
    REQUIRE(!memkind_memset(block + 1, -2, 2) && !memkind_memset2d(block + 65, 16, 2, 5, 4));
    REQUIRE(!memkind_memset3d(padded, 3, extent) && !memkind_memset3d(tight, 4, extent));
    check(block);

    memset(expected + 500, 9, 5), memset(expected + 600, 9, 7);
    REQUIRE(!hipStreamBeginCapture(stream, 0) && !memkind_memset_async(block + 1, -2, 2, stream));
    REQUIRE(!memkind_memset2d_async(block + 65, 16, 2, 5, 4, stream));
    REQUIRE(!memkind_memset_async(block, 1, 0, stream) && !memkind_memset3d_async(padded, 3, extent, stream));
    REQUIRE(!memkind_memset3d_async(tight, 4, extent, stream));
    REQUIRE(!memkind_memcpy_batch_async(dsts, srcs, sizes, 3, stream));
    REQUIRE(!hipStreamEndCapture(stream, &graph));
    REQUIRE(!hipGraphInstantiate(&executable, graph, NULL, NULL, 0));
    for (int launch = 0; launch < 2; launch++) REQUIRE(!hipGraphLaunch(executable, stream)), check(block);
}

void check_fills(void) {
    void *blocks[3], *source, *stream;
    REQUIRE(!hipMalloc(&blocks[0], BYTES) && !hipHostMalloc(&blocks[1], BYTES, 0));
    REQUIRE(!hipMallocManaged(&blocks[2], BYTES, 1) && !hipStreamCreate(&stream));
    REQUIRE(!hipMalloc(&source, 2 * BYTES) && !memkind_memset(source, 9, 2 * BYTES));
    for (int index = 0; index < 3; index++) check_block(blocks[index], source, stream);
}
