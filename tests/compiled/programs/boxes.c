/* Several threads copy random boxes between all kinds of memory, as their first use of the header. */
#include <memkind.h>
#include <pthread.h>

#include "hip.h"

enum { THREADS = 4, ROUNDS = 150, KINDS = 5, BYTES = 4096 };

typedef struct { unsigned state; unsigned char *blocks[2][KINDS]; } Worker;

void check_errors(void), check_fills(void);

static size_t below(Worker *worker, size_t limit) {
    worker->state = worker->state * 1103515245u + 12345u;
    return (worker->state >> 8) % limit;
}

static void allocate(unsigned char **blocks) {
    void *pinned, *managed, *device, *registered = calloc(3, BYTES);
    REQUIRE(!hipHostMalloc(&pinned, BYTES, 0) && !hipMallocManaged(&managed, BYTES, 1));
    REQUIRE(!hipMalloc(&device, BYTES) && !hipHostRegister((char *)registered + BYTES, BYTES, 0));
    blocks[0] = malloc(BYTES), blocks[1] = pinned, blocks[2] = (unsigned char *)registered + BYTES;
    blocks[3] = managed, blocks[4] = device;
}

static void place(Worker *worker, memkind_extent extent, void *block, memkind_pos *at,
                  memkind_pitched_ptr *to) {
    at->x = below(worker, 4), at->y = below(worker, 2), at->z = below(worker, 2);
    to->ptr = (char *)block + below(worker, 64), to->pitch = at->x + extent.width + below(worker, 6);
    to->ysize = at->y + extent.height + below(worker, 2), to->xsize = below(worker, 2) * to->pitch;
}

static unsigned char *row_of(memkind_pos at, memkind_pitched_ptr in, size_t y, size_t z) {
    return (unsigned char *)in.ptr + ((at.z + z) * in.ysize + at.y + y) * in.pitch + at.x;
}

static int send(const memkind_memcpy3d_parms *box, size_t axes, void *stream) {
    void *dst = row_of(box->dstPos, box->dstPtr, 0, 0), *src = row_of(box->srcPos, box->srcPtr, 0, 0);
    size_t width = box->extent.width, height = box->extent.height;
    size_t to = box->dstPtr.pitch, from = box->srcPtr.pitch;
    if (axes == 1)
        return stream ? memkind_memcpy_async(dst, src, width, stream) : memkind_memcpy(dst, src, width);
    if (axes == 3) return stream ? memkind_memcpy3d_async(box, stream) : memkind_memcpy3d(box);
    return stream ? memkind_memcpy2d_async(dst, to, src, from, width, height, stream)
                  : memkind_memcpy2d(dst, to, src, from, width, height);
}

static void *work(void *argument) {
    Worker *worker = argument;
    unsigned char source[BYTES], expected[BYTES], actual[BYTES];
    void *stream;
    /* The thread's first call, on the null or the per-thread stream */
    REQUIRE(!memkind_memcpy_async(actual, worker->blocks[0][4], 1, worker->state % 2 ? (void *)2 : NULL));
    REQUIRE(!hipStreamCreate(&stream));
    for (int round = 0; round < ROUNDS; round++) {
        size_t axes = 1 + below(worker, 3), to = below(worker, KINDS), from = below(worker, KINDS);
        unsigned char *dst = worker->blocks[0][to], *src = worker->blocks[1][from];
        void *used = below(worker, 2) ? stream : NULL;
        int kind;
        memkind_memcpy3d_parms box = {0};
        box.extent.width = 1 + below(worker, 40);
        box.extent.height = axes > 1 ? 1 + below(worker, 6) : 1;
        box.extent.depth = axes > 2 ? 1 + below(worker, 3) : 1;
        place(worker, box.extent, dst, &box.dstPos, &box.dstPtr);
        place(worker, box.extent, src, &box.srcPos, &box.srcPtr);
        for (size_t index = 0; index < BYTES; index++)
            source[index] = (unsigned char)below(worker, 255), expected[index] = 255;
        REQUIRE(!memkind_memcpy(src, source, BYTES) && !memkind_memcpy(dst, expected, BYTES));
        for (size_t z = 0; z < box.extent.depth; z++)
            for (size_t y = 0; y < box.extent.height; y++)
                memcpy(expected + (row_of(box.dstPos, box.dstPtr, y, z) - dst),
                       source + (row_of(box.srcPos, box.srcPtr, y, z) - src), box.extent.width);
        REQUIRE(!memkind_resolve_kind(dst, src, &kind) && kind == (to == 4) + 2 * (from == 4));
        REQUIRE(!send(&box, axes, used) && !hipGetLastError() && !hipStreamSynchronize(used));
        REQUIRE(!memkind_memcpy(actual, dst, BYTES) && !memcmp(actual, expected, BYTES));
    }
    return NULL;
}

int main(void) {
    static Worker workers[THREADS];
    pthread_t threads[THREADS];
    for (unsigned index = 0; index < THREADS; index++)
        workers[index].state = index, allocate(workers[index].blocks[0]), allocate(workers[index].blocks[1]);
    for (int index = 0; index < THREADS; index++)
        pthread_create(&threads[index], NULL, work, &workers[index]);
    for (int index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
    pthread_create(&threads[0], NULL, work, &workers[0]); /* a late one */
    pthread_join(threads[0], NULL);
    check_errors(), check_fills();
    puts("right");
    return 0;
}
