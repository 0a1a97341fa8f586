// Gives work to a GPU's copy engines.
#pragma once

#include "engine.hpp"
#include "scheduler.hpp"

namespace emulator {

struct Box {
  static Box linear(Address destination, Address source, u64 size) {
    return {{destination, 0, 0}, {source, 0, 0}, {size, 1, 1}};
  }

  Pitched destination, source;
  Extent extent;
};

// ROCr's choice of who copies.
inline Agent copier_between(Agent destination, Agent source) {
  return source.is_gpu() ? source : destination;
}

// The boxes are one transfer: they are counted, refused, held and signalled together. The caller has the
// lock.
Status submit_transfer(Agent gpu, Work work, std::vector<Box> boxes);

}  // namespace emulator
