// AQL packets, the commands in a queue.
#pragma once

#include "scheduler.hpp"

namespace emulator {

struct alignas(64) Packet {
  enum Type : u8 { kVendor = 0, kInvalid = 1, kKernelDispatch = 2, kBarrierAnd = 3 };

  // The runtime writes the header last.
  bool is_published() const { return __atomic_load_n(&type, __ATOMIC_ACQUIRE) != kInvalid; }
  void invalidate() { __atomic_store_n(&type, kInvalid, __ATOMIC_RELEASE); }

  u8 type = kInvalid;
  u8 fences = 0;
  u8 vendor_format = 0;
  u8 body[53] = {};
  Signal* completion = nullptr;
};
static_assert(sizeof(Packet) == 64);

Work decode(const Packet& packet, Agent gpu);

}  // namespace emulator
