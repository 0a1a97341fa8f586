// Pages of the process, which stand in for both physical memory and GPU addresses.
#pragma once

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <memory>

#include "hsa.hpp"

namespace emulator {

constexpr u64 kPageBytes = 4096;

constexpr u64 round_up(u64 value, u64 unit) { return (value + unit - 1) / unit * unit; }
constexpr Address page_start(Address address) { return address / kPageBytes * kPageBytes; }
constexpr Address page_end(Address address) { return round_up(address, kPageBytes); }
inline char* to_pointer(Address address) { return reinterpret_cast<char*>(address); }

// Whether the process has every page of the range, whatever its protection.
inline bool is_mapped(Address address, u64 size) {
  return msync(to_pointer(page_start(address)), address - page_start(address) + size, MS_ASYNC) == 0;
}

// Tries the range's first and last byte through the kernel, so that a bad address is no crash.
inline bool cpu_can(Permission need, Address address, u64 size) {
  if (!is_mapped(address, size)) return false;
  char bytes[2];
  const iovec buffer{bytes, sizeof bytes};
  const iovec ends[] = {{to_pointer(address), 1}, {to_pointer(address + size - 1), 1}};
  ssize_t count = process_vm_readv(getpid(), &buffer, 1, ends, std::size(ends), 0);
  if (count == sizeof bytes && need == kWrite)
    count = process_vm_writev(getpid(), &buffer, 1, ends, std::size(ends), 0);
  const bool call_forbidden = count < 0 && errno != EFAULT;  // as in some containers
  return count == sizeof bytes || call_forbidden;
}

// Makes a range unreachable, and keeps its addresses.
inline bool make_inaccessible(Address address, u64 size) {
  constexpr int kFlags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  return mmap(to_pointer(address), size, PROT_NONE, kFlags, -1, 0) != MAP_FAILED;
}

// An anonymous mapping with a spare page after it, so that an overrun cannot land in the next allocation.
class Pages {
 public:
  enum Use { kAddressesOnly, kMemory, kMemoryToAlias };

  // Null when the process has no room.
  static std::unique_ptr<Pages> map(u64 size, Use use) {
    const int protection = use == kAddressesOnly ? PROT_NONE : PROT_READ | PROT_WRITE;
    const int flags = (use == kMemoryToAlias ? MAP_SHARED : MAP_PRIVATE) | MAP_ANONYMOUS | MAP_NORESERVE;
    const u64 length = page_end(size) + kPageBytes;
    void* start = length > size ? mmap(nullptr, length, protection, flags, -1, 0) : MAP_FAILED;
    if (start == MAP_FAILED) return nullptr;
    return std::unique_ptr<Pages>(new Pages(reinterpret_cast<Address>(start), length));
  }

  Pages(const Pages&) = delete;
  ~Pages() { munmap(to_pointer(start_), length_); }

  Address start() const { return start_; }

 private:
  Pages(Address start, u64 length) : start_(start), length_(length) {}

  Address start_;
  u64 length_;
};

}  // namespace emulator
