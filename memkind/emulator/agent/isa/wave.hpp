// The registers of one wavefront, and the memory that it reaches.
#pragma once

#include "instruction.hpp"
#include "workgroup.hpp"

namespace emulator::isa {

constexpr u32 kMostLanes = 64;

// An operand, resolved once for all lanes.
template <class T>
struct Source {
  T operator[](u32 lane) const {
    const u64 bits = low[lane & lane_mask] | (sizeof(T) > kWordBytes ? u64{high[lane & lane_mask]} << 32 : 0);
    return load<T>(&bits);
  }

  const u32 *low, *high;
  u32 lane_mask;  // 0 if every lane sees the same value
};

struct Wave {
  enum State { kRunning, kAtBarrier, kAsleep, kDone };

  template <class T>
  Source<T> source(const Operand& operand) const {
    switch (operand.kind) {
      case Operand::kVector: return {vectors[operand.index], vectors[operand.index + 1], kMostLanes - 1};
      case Operand::kScalar: return {&scalars[operand.index], &scalars[operand.index + 1], 0};
      default: return {sizeof(T) > kWordBytes ? operand.wide : &operand.narrow, &operand.wide[1], 0};
    }
  }

  template <class T>
  T get(const Operand& operand) const {
    return source<T>(operand)[0];
  }

  // For a scalar destination. A write to `null` is dropped.
  template <class T>
  void set(const Operand& operand, T value) {
    static_assert(sizeof value % kWordBytes == 0);
    if (operand.kind == Operand::kScalar) std::memcpy(&scalars[operand.index], &value, sizeof value);
  }

  template <class T>
  void set_lane(const Operand& operand, u32 lane, T value) {
    u32 words[sizeof value / kWordBytes];
    std::memcpy(words, &value, sizeof value);
    for (u32 word = 0; word < std::size(words); ++word) vectors[operand.index + word][lane] = words[word];
  }

  // A mask has a bit for each lane, so it is one register or two.
  u64 mask(const Operand& operand) const {
    return lanes == kMostLanes ? get<u64>(operand) : get<u32>(operand);
  }
  void set_mask(const Operand& operand, u64 bits) {
    lanes == kMostLanes ? set(operand, bits) : set(operand, static_cast<u32>(bits));
  }
  u64 active() const { return mask(Operand::scalar(kExec)); }
  void set_active(u64 bits) { set_mask(Operand::scalar(kExec), bits); }

  template <class Visit>
  void for_active_lanes(Visit visit) {
    for (u64 left = active(); left; left &= left - 1) visit(static_cast<u32>(__builtin_ctzll(left)));
  }

  State state;
  u32 lanes, next_word;
  bool condition;  // SCC
  Workgroup* group;
  // Each file has a spare register, so that the last one can be resolved as a pair.
  u32 scalars[kScalarRegisters + 1];
  u32 vectors[kVectorRegisters + 1][kMostLanes];
};

}  // namespace emulator::isa
