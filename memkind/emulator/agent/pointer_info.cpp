// What HSA knows about an address. This follows ROCr's Runtime::PtrInfo and libhsakmt's fmm_get_mem_info.
#include <algorithm>

#include "host_locks.hpp"
#include "lock.hpp"
#include "virtual_memory.hpp"

namespace emulator {
namespace {

struct PointerInfo {
  u32 struct_size;  // the caller's, which grows from release to release
  u32 origin;
  Address agent_base, host_base;
  u64 size;
  void* user_data;
  Agent owner;
  u32 global_flags;
  bool registered;
};

// Null where the driver knows of no memory. With SVM, it keeps no record of what is locked.
const Region* described_region(Address address) {
  const Region* region = address_space().at(address);
  if (!region) return machine().svm ? nullptr : alias_of(address);
  return region->origin != Region::kMapped || machine().describes_mappings ? region : nullptr;
}

// From 7.2, ROCr describes mapped virtual memory, and gives the queried address as its base.
PointerInfo describe(const Region& region, Address asked) {
  const Address base = region.origin == Region::kMapped ? asked : region.address;
  const Address host_base = region.origin == Region::kLocked ? region.bytes : base;
  const Pool pool = region.pool;
  return {0, region.origin, base, host_base, region.size, nullptr, pool.owner(), pool.global_flags(), true};
}

// An older ROCr passes on what libhsakmt knows: a range of addresses on node 0, which is the CPU.
PointerInfo describe(const Reservation* reserved) {
  if (!reserved) return {};
  const auto& [start, size, is_registered, pages] = *reserved;
  if (machine().describes_mappings)
    return {0, Region::kReserved, 0, start, size, nullptr, Agent{}, 0, is_registered};
  if (!is_registered) return {};
  const u32 flags = Pool::of(Agent::cpu(), Pool::kFineGrained).global_flags();
  return {0, Region::kReserved, start, 0, size, nullptr, Agent::cpu(), flags, true};
}

// Like the driver, this lists GPUs only.
std::vector<Agent> gpus_with_access(const Region& region) {
  std::vector<Agent> agents;
  for (unsigned number : machine().visible_gpus) {
    const Agent gpu = Agent::of_gpu(number);
    if ((region.readers | region.writers) & gpu.bit())
      agents.insert(gpu == region.first_user ? agents.begin() : agents.end(), gpu);
  }
  return agents;
}

}  // namespace

EXPORT Status hsa_amd_pointer_info(Address address, PointerInfo* out, void* (*allocate)(size_t),
                                   u32* agent_count, Agent** agent_list) {
  if (!address || !out || out->struct_size == 0) return Status::invalid_argument;
  const bool wants_agents = allocate && agent_count && agent_list;
  Lock lock;
  const Region* region = described_region(address);
  PointerInfo info = region ? describe(*region, address) : describe(reservation_at(address));
  info.struct_size = std::min<u32>(out->struct_size, sizeof info);
  std::memcpy(out, &info, info.struct_size);
  if (!region || !wants_agents) return Status::success;

  const std::vector<Agent> agents = gpus_with_access(*region);
  lock.unlock();  // `allocate` is the caller's code
  *agent_list = static_cast<Agent*>(allocate(agents.size() * sizeof(Agent)));
  if (!*agent_list) return Status::out_of_resources;
  std::copy(agents.begin(), agents.end(), *agent_list);
  *agent_count = static_cast<u32>(agents.size());
  return Status::success;
}

}  // namespace emulator
