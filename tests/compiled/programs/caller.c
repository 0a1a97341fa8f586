/* Uploads a tile from an offset in pinned memory, and says whether it arrived. Macros choose how. */
#include <pthread.h>
#include <string.h>

#include "hip.h"

#ifdef THROUGH_POINTER
static int (*volatile stored)(void *, size_t, const void *, size_t, size_t, size_t, int) = hipMemcpy2D;
#define hipMemcpy2D stored
#endif

static void *pinned, *gpu;

static void *upload(void *unused) {
    REQUIRE(!hipMemcpy2D(gpu, 4, (char *)pinned + 20, 16, 4, 2, 4));
    return unused;
}

void try_copy(void) {
    char tile[8];
    REQUIRE(!hipHostMalloc(&pinned, 256, 0) && !hipMalloc(&gpu, 8));
    for (int index = 0; index < 256; index++) ((char *)pinned)[index] = (char)index;
#ifdef ON_A_THREAD /* whose caller may hold the GIL */
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, upload, NULL) && !pthread_join(thread, NULL));
#else
    upload(NULL);
#endif
    REQUIRE(!hipMemcpy(tile, gpu, 8, 4));
    puts(memcmp(tile, "\24\25\26\27\44\45\46\47", 8) ? "wrong" : "right");
    fflush(stdout);
}

#ifdef IN_CONSTRUCTOR
__attribute__((constructor)) static void at_load(void) { try_copy(); }
#endif

int main(void) { return try_copy(), 0; }
