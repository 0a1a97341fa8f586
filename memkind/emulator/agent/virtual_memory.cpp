#include "virtual_memory.hpp"

#include <algorithm>

#include "address_space.hpp"
#include "lock.hpp"
#include "managed.hpp"
#include "report.hpp"

namespace emulator {
namespace {

constexpr u64 kReserveUnregistered = 1;  // plain host pages; ROCm 7 makes managed memory from them

struct AccessRule {
  Permission permission;
  Agent agent;
};

struct HandleInfo {
  u64 struct_size;  // the caller's
  u64 size;
  Agent owner;
};

struct VirtualMemory {
  std::map<Address, Reservation> reservations;
  std::multimap<u64, std::shared_ptr<Storage>> handles;  // one entry for each reference
};

VirtualMemory& virtual_memory() { return immortal<VirtualMemory>(); }

bool is_reserved(Address address, u64 size) {
  const Reservation* reservation = reservation_at(address);
  return reservation && size <= reservation->start + reservation->size - address;
}

// The mappings that make up exactly this range; none if it has a gap or splits one.
std::vector<Region*> mappings_of(Address address, u64 size) {
  std::vector<Region*> mappings;
  for (const Address end = address + size; address != end; address += mappings.back()->size) {
    Region* region = address_space().at(address);
    if (!region || region->origin != Region::kMapped || region->address != address) return {};
    if (region->size > end - address) return {};
    mappings.push_back(region);
  }
  return mappings;
}

bool show_to_cpu(const Region& region) {
  // With an old size of zero, mremap maps the same shared pages a second time.
  return mremap(to_pointer(region.bytes), 0, region.size, MREMAP_MAYMOVE | MREMAP_FIXED,
                to_pointer(region.address)) != MAP_FAILED;
}

Status apply(AccessRule rule, Region& region) {
  const bool allows = rule.permission != kNoAccess;
  if (allows && !region.pool.reachable_by(rule.agent)) return Status::error;
  if (rule.agent.is_cpu() &&
      !(allows ? show_to_cpu(region) : make_inaccessible(region.address, region.size))) {
    return Status::out_of_resources;
  }
  const AgentSet agent = rule.agent.bit();
  region.readers = rule.permission & kRead ? region.readers | agent : region.readers & ~agent;
  region.writers = rule.permission & kWrite ? region.writers | agent : region.writers & ~agent;
  return Status::success;
}

// HIP files a handle among its addresses, with the allocation's size. So, like the driver's, ours lie where
// no memory can be; a heap pointer would make HIP take the program's own data for device memory.
u64 handle_of(const Storage& storage) {
  constexpr u64 kNonCanonical = u64{1} << 61;
  return kNonCanonical | storage.pages->start();
}

}  // namespace

const Reservation* reservation_at(Address address) {
  const auto next = virtual_memory().reservations.upper_bound(address);
  if (next == virtual_memory().reservations.begin()) return nullptr;
  const Reservation& reservation = std::prev(next)->second;
  return address - reservation.start < reservation.size ? &reservation : nullptr;
}

EXPORT Status hsa_amd_vmem_address_reserve_align(Address* out, u64 size, Address /*hint*/, u64 alignment,
                                                 u64 flags) {
  alignment = std::max(alignment, kPageBytes);
  if (size == 0 || !out || size + alignment < size) return Status::invalid_argument;
  auto pages =
      Pages::map(size + alignment, flags & kReserveUnregistered ? Pages::kMemory : Pages::kAddressesOnly);
  if (!pages) return Status::out_of_resources;
  Lock lock;
  *out = round_up(pages->start(), alignment);
  forget_managed(pages->start(), size + alignment);
  virtual_memory().reservations[*out] = {*out, size, !(flags & kReserveUnregistered), std::move(pages)};
  return Status::success;
}

EXPORT Status hsa_amd_vmem_address_reserve(Address* out, u64 size, Address hint, u64 flags) {
  return hsa_amd_vmem_address_reserve_align(out, size, hint, kPageBytes, flags);
}

EXPORT Status hsa_amd_vmem_address_free(Address address, u64 size) {
  Lock lock;
  const auto found = virtual_memory().reservations.find(address);
  if (found == virtual_memory().reservations.end()) return Status::invalid_allocation;
  if (found->second.size != size) return Status::invalid_argument;
  if (address_space().overlaps(address, size)) return Status::resource_free;
  forget_managed(address, size);
  virtual_memory().reservations.erase(found);
  return Status::success;
}

EXPORT Status hsa_amd_vmem_handle_create(Pool pool, u64 size, u32 /*type*/, u64 /*flags*/, u64* out) {
  if (size == 0 || size % kPageBytes != 0 || !out) return Status::invalid_argument;
  if (!pool.allocates()) return Status::invalid_region;
  Lock lock;
  const auto storage = Storage::allocate(pool, size, Pages::kMemoryToAlias);
  if (!storage) return Status::out_of_resources;
  *out = virtual_memory().handles.emplace(handle_of(*storage), storage)->first;
  trace("allocate %lu bytes of %s memory to map", size, pool.owner().name().c_str());
  return Status::success;
}

EXPORT Status hsa_amd_vmem_retain_alloc_handle(u64* out, Address address) {
  Lock lock;
  const Region* region = address_space().at(address);
  if (!region || region->origin != Region::kMapped) return Status::invalid_allocation;
  *out = virtual_memory().handles.emplace(handle_of(*region->storage), region->storage)->first;
  return Status::success;
}

EXPORT Status hsa_amd_vmem_handle_release(u64 handle) {
  Lock lock;
  const auto found = virtual_memory().handles.find(handle);
  if (found == virtual_memory().handles.end()) return Status::invalid_allocation;
  virtual_memory().handles.erase(found);
  return Status::success;
}

EXPORT Status hsa_amd_vmem_get_vmem_info(u64 handle, HandleInfo* out) {
  if (!out || out->struct_size < sizeof out->struct_size) return Status::invalid_argument;
  Lock lock;
  const auto found = virtual_memory().handles.find(handle);
  if (found == virtual_memory().handles.end()) return Status::invalid_allocation;
  const Storage& storage = *found->second;
  const HandleInfo info{std::min<u64>(out->struct_size, sizeof info), storage.size, storage.pool.owner()};
  std::memcpy(out, &info, info.struct_size / sizeof(u64) * sizeof(u64));  // whole fields only
  return Status::success;
}

EXPORT Status hsa_amd_vmem_map(Address address, u64 size, u64 offset, u64 handle, u64 /*flags*/) {
  Lock lock;
  const auto found = virtual_memory().handles.find(handle);
  if (found == virtual_memory().handles.end()) return Status::invalid_argument;
  if (size == 0 || (address | size | offset) % kPageBytes != 0) return Status::invalid_argument;
  const Storage& storage = *found->second;
  if (size > storage.size || offset > storage.size - size) return Status::invalid_argument;
  if (!is_reserved(address, size) || address_space().overlaps(address, size)) return Status::invalid_argument;
  const Address bytes = storage.pages->start() + offset;
  address_space().add({Region::kMapped, storage.pool, address, bytes, size, 0, 0, found->second, nullptr});
  trace("map %lu bytes at %#lx", size, address);
  return Status::success;
}

EXPORT Status hsa_amd_vmem_unmap(Address address, u64 size) {
  Lock lock;
  const auto mappings = mappings_of(address, size);
  if (mappings.empty()) return Status::invalid_allocation;
  if (!make_inaccessible(address, size)) return Status::out_of_resources;
  for (const Region* region : mappings) address_space().remove(region->address);
  trace("unmap %lu bytes at %#lx", size, address);
  return Status::success;
}

EXPORT Status hsa_amd_vmem_set_access(Address address, u64 size, const AccessRule* rules, u64 count) {
  if (!rules || count == 0) return Status::invalid_argument;
  Lock lock;
  const auto mappings = mappings_of(address, size);
  if (mappings.empty()) return Status::invalid_allocation;
  for (const AccessRule* rule = rules; rule != rules + count; ++rule) {
    if (!rule->agent.exists()) return Status::invalid_agent;
    for (Region* region : mappings) {
      if (Status status = apply(*rule, *region); status != Status::success) return status;
    }
  }
  return Status::success;
}

EXPORT Status hsa_amd_vmem_get_access(Address address, u32* out, Agent agent) {
  if (!agent.exists()) return Status::invalid_agent;
  Lock lock;
  const Region* region = address_space().at(address);
  if (!region) region = address_space().at(address - 1);  // ROCr counts the byte after a mapping too
  if (!region || region->origin != Region::kMapped) return Status::invalid_allocation;
  *out = (region->readers & agent.bit() ? kRead : kNoAccess) |
         (region->writers & agent.bit() ? kWrite : kNoAccess);
  return Status::success;
}

}  // namespace emulator
