// AQL packets, the commands in a queue.
#pragma once

#include "code_object.hpp"
#include "scheduler.hpp"

namespace emulator {

struct alignas(64) Packet {
  enum Type : u8 { kVendor = 0, kInvalid = 1, kKernelDispatch = 2, kBarrierAnd = 3 };

  // The runtime writes the header last.
  bool is_published() const { return __atomic_load_n(&type, __ATOMIC_ACQUIRE) != kInvalid; }
  void invalidate() { __atomic_store_n(&type, kInvalid, __ATOMIC_RELEASE); }

  // Whether the GPU writes its caches back when the packet is done, so that the CPU sees what came before.
  bool releases_to_system() const { return (fences >> kReleaseShift & kScopeMask) == kSystemScope; }

  static constexpr u8 kReleaseShift = 3, kScopeMask = 3, kSystemScope = 2;

  u8 type = kInvalid;
  u8 fences = 0;
  u8 vendor_format = 0;
  u8 body[53] = {};
  Signal* completion = nullptr;
};
static_assert(sizeof(Packet) == 64);

struct DispatchPacket {
  u16 header, setup, workgroup[3], reserved;
  Dim3 grid;
  u32 private_bytes, group_bytes;
  const Kernel* kernel;
  Address arguments;
  u64 unused;
  Signal* completion;
};
static_assert(sizeof(DispatchPacket) == sizeof(Packet));

Work decode(const Packet& packet, Agent gpu);

}  // namespace emulator
