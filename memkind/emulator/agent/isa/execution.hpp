// One launch of a kernel, interpreted.
//
// Workgroups run one after another. Within one, each wave runs alone as far as the next barrier, so a missing
// barrier gives wrong results every time. Each load finishes at once, so a wrong s_waitcnt does not show.
#pragma once

#include "program.hpp"
#include "wave.hpp"

namespace emulator::isa {

class Execution {
 public:
  Execution(std::shared_ptr<const Program> program, Agent gpu, const DispatchPacket& packet);
  Execution(const Execution&) = delete;

  // False if the kernel seems to be waiting for a value in memory. It then goes on from there at the next
  // call.
  bool resume();

 private:
  void start_group();
  void run(Wave& wave);

  const std::shared_ptr<const Program> program_;
  const Agent gpu_;
  const DispatchPacket packet_;
  Workgroup group_;
  std::vector<Wave> waves_;
  u32 next_group_[3] = {};
};

}  // namespace emulator::isa
