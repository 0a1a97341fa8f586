#include "execution.hpp"

#include <algorithm>

#include "initial_state.hpp"

namespace emulator::isa {
namespace {

// A wave that runs this long is made to sleep, in case it is spinning on a value that others must write.
constexpr u32 kInstructionsInATurn = 1 << 20;

// Both halves read their sources before either writes.
void run_twins(Wave& wave, const Instruction& instruction) {
  u32* destination = wave.vectors[instruction[0].index];
  u32 other[kMostLanes];
  std::copy_n(destination, kMostLanes, other);
  (*instruction.run)(wave, instruction);
  std::swap_ranges(destination, destination + kMostLanes, other);
  (*instruction.twin->run)(wave, *instruction.twin);
  std::copy_n(other, kMostLanes, destination);
}

}  // namespace

Execution::Execution(std::shared_ptr<const Program> program, Agent gpu, const DispatchPacket& packet)
    : program_(std::move(program)), gpu_(gpu), packet_(packet), group_(gpu, packet_) {}

bool Execution::resume() {
  const auto any_wave_is = [&](Wave::State state) {
    return std::any_of(waves_.begin(), waves_.end(), [=](const Wave& wave) { return wave.state == state; });
  };
  group_.forget_translations();
  for (Wave::State stopped = Wave::kAsleep;; stopped = Wave::kAtBarrier) {
    for (Wave& wave : waves_) {
      if (wave.state == stopped) wave.state = Wave::kRunning;
    }
    for (Wave& wave : waves_) run(wave);
    if (any_wave_is(Wave::kAsleep)) return false;
    if (any_wave_is(Wave::kAtBarrier)) continue;
    if (u64{next_group_[2]} * packet_.workgroup[2] >= packet_.grid.z) return true;
    start_group();
  }
}

// The last group along an axis is smaller if the grid ends within it.
void Execution::start_group() {
  const u32 grid[] = {packet_.grid.x, packet_.grid.y, packet_.grid.z};
  GroupPlace place;
  for (u32 axis = 0; axis < 3; ++axis) {
    place.id[axis] = next_group_[axis];
    place.size[axis] =
        std::min<u32>(packet_.workgroup[axis], grid[axis] - place.id[axis] * packet_.workgroup[axis]);
  }
  for (u32 axis = 0; u64{++next_group_[axis]} * packet_.workgroup[axis] >= grid[axis] && axis < 2; ++axis)
    next_group_[axis] = 0;

  const u32 lanes = program_->descriptor.is_wave32 ? kMostLanes / 2 : kMostLanes;
  group_.clear_local();
  waves_.resize(round_up(place.items(), lanes) / lanes);
  for (u32 number = 0; number < waves_.size(); ++number) {
    waves_[number].lanes = lanes, waves_[number].group = &group_;
    set_initial_state(waves_[number], *program_, gpu_, packet_, place, number * lanes);
  }
}

void Execution::run(Wave& wave) {
  for (u32 turn = kInstructionsInATurn; wave.state == Wave::kRunning; --turn) {
    if (wave.next_word >= program_->code.size())
      not_modelled("a jump out of the kernel %s", program_->name.c_str());
    const Instruction& instruction = program_->code[wave.next_word];
    if (!instruction.run)
      not_modelled("the instruction \"%s\" in the kernel %s", instruction.text.c_str(),
                   program_->name.c_str());
    if (turn == 0) wave.state = Wave::kAsleep;
    wave.next_word += instruction.words;
    instruction.twin ? run_twins(wave, instruction) : (*instruction.run)(wave, instruction);
  }
}

}  // namespace emulator::isa
