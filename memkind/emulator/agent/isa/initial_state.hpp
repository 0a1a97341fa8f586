// What the hardware puts in a wave's registers, as in LLVM's "Initial Kernel Execution State".
#pragma once

#include "program.hpp"
#include "wave.hpp"

namespace emulator::isa {

struct GroupPlace {
  u32 items() const { return size[0] * size[1] * size[2]; }

  u32 id[3], size[3];
};

// The wave's `lanes` and `group` are set already. Its first lane is the group's item `first_item`.
void set_initial_state(Wave& wave, const Program& program, Agent gpu, const DispatchPacket& packet,
                       const GroupPlace& place, u32 first_item);

}  // namespace emulator::isa
