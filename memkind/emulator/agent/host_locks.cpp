#include "host_locks.hpp"

#include "lock.hpp"
#include "report.hpp"

namespace emulator {
namespace {

// The locks that start at one host address. Unlocking names only that address, so it cannot tell which
// size is meant: every alias stays until the last lock goes.
struct HostLock {
  unsigned count = 0;
  std::map<u64, Address> alias_by_size;
};

using HostLocks = std::map<Address, HostLock>;

HostLocks& host_locks() { return immortal<HostLocks>(); }

u64 longest_lock = 0;  // so far; it bounds the search for a range that holds an address

// With SVM nothing is pinned. HIP never unlocks such memory, which would soon use up the host's.
u64 pinned_bytes(u64 size) { return machine().svm ? 0 : size; }

bool can_lock(Address host, u64 size) {
  const Region* region = address_space().on_page(host);
  return is_mapped(host, size) && (!region || region->address == region->bytes);
}

Region* find_or_add_alias(Address host, u64 size, Pool pool) {
  if (auto locks = host_locks().find(host); locks != host_locks().end()) {
    const auto& aliases = locks->second.alias_by_size;
    if (auto alias = aliases.find(size); alias != aliases.end()) return address_space().at(alias->second);
  }
  const u64 offset = host - page_start(host);
  auto reservation = Pages::map(offset + size, Pages::kAddressesOnly);
  if (!reservation) return nullptr;
  const Address alias = reservation->start() + offset;
  host_locks()[host].alias_by_size[size] = alias;
  longest_lock = std::max(longest_lock, size);
  ledger().bytes_in_use(Agent::cpu()) += pinned_bytes(size);
  return &address_space().add(
      {Region::kLocked, pool, alias, host, size, 0, 0, nullptr, std::move(reservation)});
}

const Region* alias_between(Address first, Address last, AgentSet users) {
  const auto after = std::make_reverse_iterator(host_locks().upper_bound(last));
  for (auto locks = after; locks != host_locks().rend(); ++locks) {  // ranges can nest
    if (locks->first + longest_lock <= first) break;
    const auto& aliases = locks->second.alias_by_size;
    for (auto longest = aliases.rbegin(); longest != aliases.rend(); ++longest) {
      if (locks->first + longest->first <= first) break;
      if (const Region* alias = address_space().at(longest->second); alias->readers & users) return alias;
    }
  }
  return nullptr;
}

}  // namespace

const Region* alias_of(Address address) { return alias_between(address, address, ~AgentSet{0}); }

const Region* alias_on_page(Agent gpu, Address address) {
  return alias_between(page_start(address), page_start(address) + (kPageBytes - 1), gpu.bit());
}

EXPORT Status hsa_amd_memory_lock_to_pool(Address host, u64 size, const Agent* agents, int agent_count,
                                          Pool pool, u32 /*flags*/, Address* out) {
  if (!host || size == 0 || !out || agent_count < 0 || !agents != !agent_count)
    return Status::invalid_argument;
  if (!pool.exists() || !pool.owner().is_cpu()) return Status::invalid_region;
  const auto allowed = agents ? set_of(agents, static_cast<size_t>(agent_count)) : all_gpus();
  if (!allowed) return Status::invalid_agent;
  Lock lock;
  *out = 0;
  if (ledger().refuses(kHostLock)) return Status::out_of_resources;
  if (!can_lock(host, size)) return Status::error;
  Region* alias = find_or_add_alias(host, size, pool);
  if (!alias) return Status::out_of_resources;
  alias->readers |= *allowed;
  alias->writers |= *allowed;
  ++host_locks()[host].count;
  *out = machine().svm ? host : alias->address;
  trace("lock %lu bytes at %#lx as %#lx", size, host, *out);
  return Status::success;
}

EXPORT Status hsa_amd_memory_lock(Address host, u64 size, const Agent* agents, int agent_count,
                                  Address* out) {
  const Pool pool = Pool::of(Agent::cpu(), Pool::kCoarseGrained);
  return hsa_amd_memory_lock_to_pool(host, size, agents, agent_count, pool, 0, out);
}

EXPORT Status hsa_amd_memory_unlock(Address host) {
  Lock lock;
  trace("unlock %#lx", host);
  const auto locks = host_locks().find(host);
  if (locks == host_locks().end() || --locks->second.count > 0) return Status::success;
  for (const auto& [size, alias] : locks->second.alias_by_size) {
    address_space().remove(alias);
    ledger().bytes_in_use(Agent::cpu()) -= pinned_bytes(size);
  }
  host_locks().erase(locks);
  return Status::success;
}

// In ROCr too these only check their arguments.
EXPORT Status hsa_memory_register(Address host, u64 size) {
  return host && size == 0 ? Status::invalid_argument : Status::success;
}
EXPORT Status hsa_memory_deregister(Address, u64) { return Status::success; }

}  // namespace emulator
