// Moves bytes as one GPU, through its page table.
#pragma once

#include <string_view>

#include "address_space.hpp"

namespace emulator {

struct Pitched {
  Address start;
  u64 row_pitch, slice_pitch;
};

struct Extent {
  u64 width, height, depth;
};

class Engine {
 public:
  explicit Engine(Agent gpu) : gpu_(gpu) {}

  void copy(Address destination, Address source, u64 size);
  void copy(Pitched destination, Pitched source, Extent extent);
  void fill(Address destination, std::string_view pattern, u64 repeats);
  std::string read(Address source, u64 size);
  // Reads into `data`, or writes from it.
  void exchange(Address address, char* data, u64 size, Permission need);
  // Counts bytes that were just read or written, if they are the host's. Copies and fills do so anyway.
  void count_link(u64 size, Permission need);

 private:
  // Shortens `size` to what is consecutive at `address`.
  char* reach(Address address, u64& size, Permission need);

  Agent gpu_;
  Span last_read_{}, last_written_{};  // rows of one copy nearly always share a span
};

// Copies between any addresses, with no GPU involved and no access rules.
// False if some of a range is neither the agent's memory nor the process's; nothing is then copied.
bool copy_ignoring_access(Address destination, Address source, u64 size);

}  // namespace emulator
