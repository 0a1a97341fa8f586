// Memory pools: what they are, and allocation from them.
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
  for (Pool::Kind kind :
       {Pool::kCoarseGrained, Pool::kFineGrained, Pool::kUncached, Pool::kKernelArguments, Pool::kGroup}) {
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
  return address_space().allocate(Region::kAllocated, pool, size, out) ? Status::success
                                                                       : Status::out_of_resources;
}

EXPORT Status hsa_amd_memory_pool_free(Address address) {
  Lock lock;
  return !address || address_space().free(Region::kAllocated, address) ? Status::success
                                                                       : Status::invalid_allocation;
}

EXPORT Status hsa_amd_agents_allow_access(u32 count, const Agent* agents, const u32* /*flags*/,
                                          Address address) {
  if (count == 0 || !agents || !address) return Status::invalid_argument;
  const auto allowed = set_of(agents, count);
  if (!allowed) return Status::invalid_agent;
  Lock lock;
  Region* region = address_space().at(address);
  if (!region) return Status::error;
  if (region->origin == Region::kShared) return Status::success;  // access was settled when it was attached
  do {  // ROCr goes on through all virtual memory that is mapped next to it
    for (u32 i = 0; i < count; ++i) {
      if (!region->pool.reachable_by(agents[i])) return Status::out_of_resources;
    }
    region->readers |= *allowed;
    region->writers |= *allowed;
    region = region->origin == Region::kMapped ? address_space().at(region->address + region->size) : nullptr;
  } while (region && region->origin == Region::kMapped);
  return Status::success;
}

}  // namespace emulator
