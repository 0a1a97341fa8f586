// Signals: 64-bit values on which the host and the GPUs wait.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>

#include "hsa.hpp"

namespace emulator {

struct Queue;

inline u64 nanoseconds_now() {
  return static_cast<u64>(
      std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
}

struct alignas(64) Signal {
  static constexpr i64 kUserKind = 1;

  static Signal* create(i64 value) {
    auto signal = std::make_shared<Signal>();
    signal->value = value;
    signal->self = signal;
    return signal.get();
  }
  // Work and handlers that still name the signal keep it alive.
  void destroy() { std::shared_ptr<Signal>().swap(self); }

  // amd_signal_t, which the runtime reads through the handle.
  i64 kind = kUserKind;
  std::atomic<i64> value{0};
  u64 event[2] = {};
  u64 started = 0, finished = 0;
  u64 reserved[2] = {};

  std::shared_ptr<Signal> self;
  Queue* doorbell_of = nullptr;
  bool exposed = false;  // its address was given out, so it can change with no HSA call
};

enum class Comparison : u32 { equal, not_equal, less, at_least };

struct Condition {
  static constexpr i64 kAllBits = -1;

  static Condition completion_of(const Signal& signal) { return {signal.self, Comparison::equal, 0}; }

  bool holds() const {
    const i64 value = signal->value & mask;
    switch (comparison) {
      case Comparison::equal: return value == operand;
      case Comparison::not_equal: return value != operand;
      case Comparison::less: return value < operand;
      default: return value >= operand;
    }
  }

  std::shared_ptr<Signal> signal;
  Comparison comparison;
  i64 operand;
  i64 mask = kAllBits;
};

}  // namespace emulator
