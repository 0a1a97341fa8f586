#include "address_space.hpp"

#include <algorithm>

#include "host_locks.hpp"
#include "managed.hpp"
#include "report.hpp"

namespace emulator {

std::shared_ptr<Storage> Storage::allocate(Pool pool, u64 size, Pages::Use use) {
  const Agent owner = pool.owner();
  if (ledger().refuses(owner.is_cpu() ? kHostAllocation : kDeviceAllocation)) return nullptr;
  if (size > kPoolBytes || ledger().bytes_in_use(owner) + size > kPoolBytes) return nullptr;
  auto pages = Pages::map(size, use);
  if (!pages) return nullptr;
  ledger().bytes_in_use(owner) += size;
  if (owner.is_gpu()) ++ledger().of(owner).allocations;
  return std::shared_ptr<Storage>(new Storage{pool, size, std::move(pages)});
}

Storage::~Storage() {
  ledger().bytes_in_use(pool.owner()) -= size;
  if (file >= 0) close(file);
}

Region& AddressSpace::add(Region region) {
  // Managed memory is released by munmap, which the agent does not see until the addresses come back.
  forget_managed(region.address, region.size + kPageBytes);
  return regions_.insert_or_assign(region.address, std::move(region)).first->second;
}

Region* AddressSpace::allocate(Region::Origin origin, Pool pool, u64 size, Address* out) {
  auto storage = Storage::allocate(pool, size, Pages::kMemory);
  if (!storage) return nullptr;
  const Address bytes = storage->pages->start();
  std::unique_ptr<Pages> reservation;
  if (!pool.reachable_by(Agent::cpu())) {
    reservation = Pages::map(size, Pages::kAddressesOnly);
    if (!reservation) return nullptr;
  }
  *out = reservation ? reservation->start() : bytes;
  trace("allocate %lu bytes of %s memory at %#lx", size, pool.owner().name().c_str(), *out);
  const AgentSet owner = pool.owner().bit();
  return &add({origin, pool, *out, bytes, size, owner, owner, storage, std::move(reservation)});
}

bool AddressSpace::free(Region::Origin origin, Address address) {
  const Region* region = at(address);
  if (!region || region->address != address || region->origin != origin) return false;
  remove(address);
  trace("free %#lx", address);
  return true;
}

Region* AddressSpace::on_page(Address address) {
  auto next = regions_.upper_bound(page_start(address) + (kPageBytes - 1));
  if (next == regions_.begin()) return nullptr;
  Region& region = std::prev(next)->second;
  return address < page_end(region.address + region.size) ? &region : nullptr;
}

Region* AddressSpace::at(Address address) {
  Region* region = on_page(address);
  return region && region->contains(address) ? region : nullptr;
}

bool AddressSpace::overlaps(Address address, u64 size) const {
  auto next = regions_.lower_bound(address + size);
  if (next == regions_.begin()) return false;
  const Region& region = std::prev(next)->second;
  return region.address + region.size > address;
}

Span AddressSpace::translate(Agent gpu, Address address, u64 size, Permission need) {
  if (const Region* region = on_page(address)) {
    if (!(region->readers & gpu.bit()) && !(region->writers & gpu.bit())) {
      const std::string reason = "it has no access to this " + region->pool.owner().name() + " memory";
      memory_fault(gpu.gpu(), address, reason.c_str());
    }
    if (!((need == kWrite ? region->writers : region->readers) & gpu.bit())) {
      memory_fault(gpu.gpu(), address, need == kWrite ? "the page is read-only" : "the page is write-only");
    }
    return {page_start(region->address), page_end(region->address + region->size), page_start(region->bytes),
            region->pool.owner().is_cpu()};
  }
  if (const Region* locked = machine().svm ? alias_on_page(gpu, address) : nullptr)
    return {page_start(locked->bytes), page_end(locked->bytes + locked->size), page_start(locked->bytes)};
  const bool retries_faults = machine().hmm && machine().xnack;
  const Address limit = retries_faults ? page_end(address + size) : end_of_managed(gpu, address);
  if (limit <= address)
    memory_fault(gpu.gpu(), address, "the page is not mapped: pageable, freed or unlocked");
  const Address end = std::min(limit, page_end(address + size));
  if (!cpu_can(kRead, address, end - address))
    memory_fault(gpu.gpu(), address, "the page is not mapped: freed or only reserved");
  return {page_start(address), end, page_start(address)};
}

}  // namespace emulator
