// Memory pools: what they are, and allocation from them.
#include <sys/stat.h>

#include "address_space.hpp"
#include "lock.hpp"
#include "report.hpp"

namespace emulator {
namespace {

enum class PoolInfo : u32 {
  segment = 0,
  global_flags = 1,
  size = 2,
  allocation_allowed = 5,
  granule = 6,
  alignment = 7,
  accessible_by_all = 15,
  largest_allocation = 16,
  location = 17,
  recommended_granule = 18,
  holds_signals = 19,
};

enum class AgentPoolInfo : u32 { access = 0, link_hops = 1, link_info = 2 };
enum class PoolAccess : u32 { never = 0, by_default = 1, on_request = 2 };

struct LinkInfo {
  u32 min_latency, max_latency, min_bandwidth, max_bandwidth;
  bool atomics_32, atomics_64, coherent;
  u32 type, numa_distance;
};

constexpr u32 kGlobalSegment = 0, kGroupSegment = 3;
constexpr u64 kGroupBytes = 64 << 10;
constexpr u32 kPcieLinkType = 2, kPcieDistance = 20;
constexpr LinkInfo kPcieLink{0, 0, 0, 0, true, true, true, kPcieLinkType, kPcieDistance};

}  // namespace

EXPORT Status hsa_amd_agent_iterate_memory_pools(Agent agent, Status (*visit)(Pool, void*), void* data) {
  if (!agent.exists()) return Status::invalid_agent;
  for (Pool::Kind kind : {Pool::kCoarseGrained, Pool::kFineGrained, Pool::kKernelArguments, Pool::kGroup}) {
    const Pool pool = Pool::of(agent, kind);
    if (!pool.exists()) continue;
    if (Status status = visit(pool, data); status != Status::success) return status;
  }
  return Status::success;
}

EXPORT Status hsa_amd_memory_pool_get_info(Pool pool, PoolInfo attribute, void* out) {
  if (!pool.exists()) return Status::invalid_region;
  switch (attribute) {
    case PoolInfo::segment: return answer<u32>(out, pool.allocates() ? kGlobalSegment : kGroupSegment);
    case PoolInfo::global_flags: return answer<u32>(out, pool.global_flags());
    case PoolInfo::size:
    case PoolInfo::largest_allocation: return answer<u64>(out, pool.allocates() ? kPoolBytes : kGroupBytes);
    case PoolInfo::allocation_allowed: return answer<bool>(out, pool.allocates());
    case PoolInfo::granule:
    case PoolInfo::alignment:
    case PoolInfo::recommended_granule: return answer<u64>(out, kPageBytes);
    case PoolInfo::accessible_by_all: return answer<bool>(out, pool.owner().is_cpu());
    case PoolInfo::holds_signals: return answer<bool>(out, false);
    case PoolInfo::location: return answer<u32>(out, pool.owner().is_gpu());
  }
  not_modelled("hsa_amd_memory_pool_get_info, attribute %#x", static_cast<u32>(attribute));
}

EXPORT Status hsa_amd_agent_memory_pool_get_info(Agent agent, Pool pool, AgentPoolInfo attribute, void* out) {
  if (!agent.exists()) return Status::invalid_agent;
  if (!pool.exists()) return Status::invalid_region;
  const bool owns = agent == pool.owner();
  switch (attribute) {
    case AgentPoolInfo::access:
      if (owns) return answer(out, PoolAccess::by_default);
      return answer(out, pool.reachable_by(agent) ? PoolAccess::on_request : PoolAccess::never);
    case AgentPoolInfo::link_hops: return answer<u32>(out, !owns);
    case AgentPoolInfo::link_info: return answer(out, kPcieLink);
  }
  not_modelled("hsa_amd_agent_memory_pool_get_info, attribute %#x", static_cast<u32>(attribute));
}

EXPORT Status hsa_amd_memory_pool_allocate(Pool pool, u64 size, u32 /*flags*/, Address* out) {
  if (size == 0 || !out) return Status::invalid_argument;
  if (!pool.allocates()) return Status::invalid_region;
  Lock lock;
  auto storage = Storage::allocate(pool, size, Pages::kMemory);
  if (!storage) return Status::out_of_resources;
  const Address bytes = storage->pages->start();
  std::unique_ptr<Pages> reservation;
  if (!pool.reachable_by(Agent::cpu())) {
    reservation = Pages::map(size, Pages::kAddressesOnly);
    if (!reservation) return Status::out_of_resources;
  }
  *out = reservation ? reservation->start() : bytes;
  const AgentSet owner = pool.owner().bit();
  address_space().add(
      {Region::kAllocated, pool, *out, bytes, size, owner, owner, storage, std::move(reservation)});
  trace("allocate %lu bytes of %s memory at %#lx", size, pool.owner().name().c_str(), *out);
  return Status::success;
}

EXPORT Status hsa_amd_memory_pool_free(Address address) {
  if (!address) return Status::success;
  Lock lock;
  const Region* region = address_space().at(address);
  if (!region || region->address != address || region->origin != Region::kAllocated) {
    return Status::invalid_allocation;
  }
  address_space().remove(address);
  trace("free %#lx", address);
  return Status::success;
}

// An imported buffer is new memory of the first GPU, as large as the file but without its bytes.
EXPORT Status hsa_amd_interop_map_buffer(u32 count, const Agent* agents, int file, u32 /*flags*/, u64* size,
                                         Address* out, u64* metadata_size, const void** metadata) {
  struct stat status;
  if (count == 0 || !agents || !size || fstat(file, &status) != 0) return Status::invalid_argument;
  if (metadata_size) *metadata_size = 0;
  if (metadata) *metadata = nullptr;
  *size = static_cast<u64>(status.st_size);
  return hsa_amd_memory_pool_allocate(Pool::of(agents[0], Pool::kCoarseGrained), *size, 0, out);
}

// The hint is for buffers whose size the driver cannot tell, and a file always has one.
EXPORT Status hsa_amd_interop_map_buffer_with_size(u32 count, const Agent* agents, int file, u32 flags,
                                                   u64 /*size_hint*/, u64* size, Address* out,
                                                   u64* metadata_size, const void** metadata) {
  if (flags) not_modelled("hsa_amd_interop_map_buffer_with_size, flags %#x", flags);
  return hsa_amd_interop_map_buffer(count, agents, file, flags, size, out, metadata_size, metadata);
}

EXPORT Status hsa_amd_interop_unmap_buffer(Address address) { return hsa_amd_memory_pool_free(address); }

EXPORT Status hsa_amd_agents_allow_access(u32 count, const Agent* agents, const u32* /*flags*/,
                                          Address address) {
  if (count == 0 || !agents || !address) return Status::invalid_argument;
  const auto allowed = set_of(agents, count);
  if (!allowed) return Status::invalid_agent;
  Lock lock;
  Region* region = address_space().at(address);
  if (!region) return Status::error;
  for (u32 i = 0; i < count; ++i) {
    if (!region->pool.reachable_by(agents[i])) return Status::out_of_resources;
  }
  region->readers |= *allowed;
  region->writers |= *allowed;
  return Status::success;
}

}  // namespace emulator
