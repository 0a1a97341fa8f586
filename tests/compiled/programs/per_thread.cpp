// With AMD's headers, and stream 0 meaning the per-thread stream. Prints how many nodes each copy captured.
#include <memkind.h>
// The header must not mind being first, nor HIP's macros.
#include <hip/hip_runtime_api.h>

#include <cstddef>

static_assert(sizeof(memkind_memcpy3d_parms) == offsetof(hipMemcpy3DParms, kind), "");
static_assert(offsetof(memkind_memcpy3d_parms, dstPtr) == offsetof(hipMemcpy3DParms, dstPtr), "");

int main() {
    char *gpu, *pinned;
    hipGraph_t graph;
    size_t nodes = 0;
    hipMemcpy3DParms box = {};
    if (hipMalloc(&gpu, 64) || hipHostMalloc(&pinned, 64)) return 2;
    box.dstPtr = make_hipPitchedPtr(gpu, 8, 8, 2), box.srcPtr = make_hipPitchedPtr(pinned, 8, 8, 2);
    box.extent = make_hipExtent(8, 2, 2), box.kind = static_cast<hipMemcpyKind>(7);
    if (memkind_memcpy3d(&box)) return 3;
    if (hipStreamBeginCapture(hipStreamPerThread, hipStreamCaptureModeRelaxed)) return 3;
    if (memkind_memcpy3d_async(&box, nullptr) || hipStreamEndCapture(hipStreamPerThread, &graph)) return 4;
    return hipGraphGetNodes(graph, nullptr, &nodes) || printf("%zu\n", nodes) < 0;
}
