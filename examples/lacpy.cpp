// LAPACK's lacpy for a whole column-major matrix, wherever the two matrices live. It is the kind of code that
// ROCm 5.6 to 6.0 corrupts, made right by calling memkind.h in place of hipMemcpy2DAsync.
//
//     hipcc $(memkind --includes) examples/lacpy.cpp
#include <hip/hip_runtime_api.h>
#include <memkind.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

template <typename T>
hipError_t lacpy(size_t rows, size_t columns, const T* a, size_t lda, T* b, size_t ldb, hipStream_t stream) {
    return static_cast<hipError_t>(
        memkind_memcpy2d_async(b, ldb * sizeof(T), a, lda * sizeof(T), rows * sizeof(T), columns, stream));
}

static void check(hipError_t status) {
    if (status == hipSuccess) return;
    std::fprintf(stderr, "%s\n", hipGetErrorName(status));
    std::exit(2);
}

// Takes a block of `a` to the GPU, and from there to pageable memory.
static bool round_trip(double* a, size_t order, hipStream_t stream) {
    const size_t rows = 3, columns = 4, corner = 2 * order + 1;
    std::vector<double> result(rows * columns);
    double* block;
    for (size_t index = 0; index < order * order; index++) a[index] = static_cast<double>(index);
    check(hipMalloc(&block, result.size() * sizeof(double)));
    check(lacpy(rows, columns, a + corner, order, block, rows, stream));
    check(lacpy(rows, columns, block, rows, result.data(), rows, stream));
    check(hipStreamSynchronize(stream));
    check(hipFree(block));
    for (size_t index = 0; index < result.size(); index++)
        if (result[index] != a[corner + index / rows * order + index % rows]) return false;
    return true;
}

int main() {
    const size_t order = 16;
    hipStream_t stream;
    double *pinned, *managed;
    check(hipStreamCreate(&stream));
    check(hipHostMalloc(&pinned, order * order * sizeof(double)));
    check(hipMallocManaged(&managed, order * order * sizeof(double)));
    const bool from_pinned = round_trip(pinned, order, stream);
    const bool from_managed = round_trip(managed, order, stream);
    std::printf("pinned: %s\n", from_pinned ? "right" : "WRONG");
    std::printf("managed: %s\n", from_managed ? "right" : "WRONG");
    return !(from_pinned && from_managed);
}
