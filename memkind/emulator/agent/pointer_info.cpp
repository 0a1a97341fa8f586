// What HSA knows about an address.
#include <algorithm>

#include "host_locks.hpp"
#include "lock.hpp"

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

PointerInfo describe(const Region& region) {
  const Address host_base = region.origin == Region::kLocked ? region.bytes : region.address;
  const Pool pool = region.pool;
  return {0,       region.origin, region.address,      host_base, region.size,
          nullptr, pool.owner(),  pool.global_flags(), true};
}

// Like the driver, this lists GPUs only.
std::vector<Agent> gpus_with_access(const Region& region) {
  std::vector<Agent> agents;
  for (unsigned gpu : machine().visible_gpus) {
    if ((region.readers | region.writers) & Agent::of_gpu(gpu).bit()) agents.push_back(Agent::of_gpu(gpu));
  }
  return agents;
}

}  // namespace

EXPORT Status hsa_amd_pointer_info(Address address, PointerInfo* out, void* (*allocate)(size_t),
                                   u32* agent_count, Agent** agent_list) {
  if (!address || !out || out->struct_size == 0) return Status::invalid_argument;
  const bool wants_agents = allocate && agent_count && agent_list;
  Lock lock;
  const Region* region = address_space().at(address);
  if (!region) region = alias_of(address);
  PointerInfo info = region ? describe(*region) : PointerInfo{};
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
