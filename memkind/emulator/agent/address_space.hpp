// The GPUs' page table: which addresses they can use, and where the bytes behind them are.
#pragma once

#include <map>

#include "ledger.hpp"
#include "pages.hpp"

namespace emulator {

// Memory taken from a pool.
struct Storage {
  // Null when the pool is full or the request is to fail.
  static std::shared_ptr<Storage> allocate(Pool pool, u64 size, Pages::Use use);
  ~Storage();

  Pool pool;
  u64 size;
  std::unique_ptr<Pages> pages;
  int file = -1;  // holds the pages, once they have been offered to other processes
};

struct Region {
  // The values of hsa_amd_pointer_type_t. No region is only reserved.
  enum Origin : u32 { kAllocated = 1, kLocked, kImported, kShared, kReserved, kMapped };

  bool contains(Address other) const { return other - address < size; }

  Origin origin;
  Pool pool;
  Address address;  // as a GPU sees it
  Address bytes;    // where the data is; the CPU faults at `address` if the two differ
  u64 size;
  AgentSet readers, writers;
  std::shared_ptr<Storage> storage;
  std::unique_ptr<Pages> reservation;
  Agent first_user{};  // of shared memory; the driver lists GPUs in the order in which they were mapped
};

// Consecutive addresses whose bytes are consecutive too.
struct Span {
  bool contains(Address address) const { return address >= begin && address < end; }
  char* at(Address address) const { return to_pointer(bytes + (address - begin)); }

  Address begin, end, bytes;
  bool is_on_host = true;
};

class AddressSpace {
 public:
  Region& add(Region region);
  void remove(Address address) { regions_.erase(address); }
  // New memory that only its pool's owner can use. Null if there is no room.
  // It has pages of its own, and the page after it is never mapped. ROCr packs small allocations into 2 MiB
  // blocks, all of which a peer can reach if it may use one, so the agent faults where hardware may not.
  Region* allocate(Region::Origin origin, Pool pool, u64 size, Address* out);
  // False unless a region of that origin starts there.
  bool free(Region::Origin origin, Address address);

  // The region that has a byte on the page of `address`. Hardware checks nothing finer.
  Region* on_page(Address address);
  // The region that has the byte at `address`.
  Region* at(Address address);
  bool overlaps(Address address, u64 size) const;

  // What `gpu` finds at `address`, of which it wants `size` bytes. Faults if it may not go there.
  Span translate(Agent gpu, Address address, u64 size, Permission need);

 private:
  std::map<Address, Region> regions_;
};

inline AddressSpace& address_space() { return immortal<AddressSpace>(); }

}  // namespace emulator
