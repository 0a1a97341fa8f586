#include "dma.hpp"

#include "report.hpp"

namespace emulator {
namespace {

constexpr u64 kRectangleAlignment = 4;
constexpr u32 kHostToHost = 0;
constexpr u32 kBothEngines = 0b11;

// The limits that ROCr checks for the engine's rectangle command.
bool fits_engine(Pitched side, Dim3 offset, Dim3 range) {
  if ((side.start | side.row_pitch | side.slice_pitch) % kRectangleAlignment != 0) return false;
  if (u64{offset.x} + range.x > side.row_pitch) return false;
  return side.slice_pitch ? u64{offset.y} + range.y <= side.slice_pitch / side.row_pitch : range.z == 1;
}

Pitched moved_by(Pitched side, Dim3 offset) {
  side.start += offset.x + offset.y * side.row_pitch + offset.z * side.slice_pitch;
  return side;
}

Agent owner_of(Address address) {
  const Region* region = address_space().at(address);
  return region ? region->pool.owner() : Agent::cpu();
}

}  // namespace

Status submit_transfer(Agent gpu, Work work, std::vector<Box> boxes) {
  if (!work.completion) return Status::invalid_signal;
  if (ledger().refuses(kDmaTransfer)) return Status::out_of_resources;
  ++ledger().of(gpu).dma;
  work.run = [gpu, queued = std::move(boxes)] {
    for (const auto& [destination, source, extent] : queued) {
      trace("GPU %u: DMA of %lu x %lu x %lu bytes from %#lx to %#lx", gpu.gpu(), extent.width, extent.height,
            extent.depth, source.start, destination.start);
      Engine(gpu).copy(destination, source, extent);
    }
    return true;
  };
  scheduler().submit(std::move(work));
  return Status::success;
}

EXPORT Status hsa_amd_memory_async_copy(Address destination, Agent destination_agent, Address source,
                                        Agent source_agent, u64 size, u32 dependency_count,
                                        Signal* const* dependencies, Signal* completion) {
  if (!destination || !source) return Status::invalid_argument;
  if (!destination_agent.exists() || !source_agent.exists()) return Status::invalid_agent;
  if (size == 0) return Status::success;
  Lock lock;
  Work work = Work::after(dependencies, dependency_count, completion);
  const Agent copier = copier_between(destination_agent, source_agent);
  if (copier.is_gpu())
    return submit_transfer(copier, std::move(work), {Box::linear(destination, source, size)});
  work.run = [=] {
    std::memmove(to_pointer(destination), to_pointer(source), size);
    return true;
  };
  scheduler().submit(std::move(work));
  return Status::success;
}

EXPORT Status hsa_amd_memory_async_copy_on_engine(Address destination, Agent destination_agent,
                                                  Address source, Agent source_agent, u64 size,
                                                  u32 dependency_count, Signal* const* dependencies,
                                                  Signal* completion, u32 /*engine*/, bool /*force*/) {
  return hsa_amd_memory_async_copy(destination, destination_agent, source, source_agent, size,
                                   dependency_count, dependencies, completion);
}

EXPORT Status hsa_amd_memory_async_copy_rect(const Pitched* destination, const Dim3* destination_offset,
                                             const Pitched* source, const Dim3* source_offset,
                                             const Dim3* range, Agent gpu, u32 direction,
                                             u32 dependency_count, Signal* const* dependencies,
                                             Signal* completion) {
  if (!destination || !destination_offset || !source || !source_offset || !range)
    return Status::invalid_argument;
  if (direction == kHostToHost) return Status::invalid_argument;
  if (!gpu.is_gpu()) return Status::invalid_agent;
  if (range->x == 0 || range->y == 0 || range->z == 0) return Status::success;
  if (!fits_engine(*destination, *destination_offset, *range) ||
      !fits_engine(*source, *source_offset, *range)) {
    trace("GPU %u: DMA of %u x %u x %u bytes refused", gpu.gpu(), range->x, range->y, range->z);
    return Status::invalid_argument;
  }
  const Extent extent{range->x, range->y, range->z};
  const Box box{moved_by(*destination, *destination_offset), moved_by(*source, *source_offset), extent};
  Lock lock;
  return submit_transfer(gpu, Work::after(dependencies, dependency_count, completion), {box});
}

// ROCr locks, maps or stages whatever it must for this call, so no access rule applies.
EXPORT Status hsa_memory_copy(Address destination, Address source, u64 size) {
  if (!destination || !source) return Status::invalid_argument;
  if (size == 0) return Status::success;
  Lock lock;
  const Agent copier = owner_of(source).is_gpu() ? owner_of(source) : owner_of(destination);
  if (copier.is_gpu() && ledger().refuses(kDmaTransfer)) return Status::out_of_resources;
  trace("%s: blocking copy of %lu bytes from %#lx to %#lx", copier.name().c_str(), size, source, destination);
  if (!copy_ignoring_access(destination, source, size)) return Status::invalid_argument;
  if (copier.is_gpu()) {
    ++ledger().of(copier).dma;
    ledger().of(copier).bytes += size;
  }
  return Status::success;
}

EXPORT Status hsa_amd_memory_copy_engine_status(Agent, Agent, u32* free_engines) {
  return answer<u32>(free_engines, kBothEngines);
}

EXPORT Status hsa_amd_memory_get_preferred_copy_engine(Agent, Agent, u32* preferred_engines) {
  return answer<u32>(preferred_engines, 0);
}

}  // namespace emulator
