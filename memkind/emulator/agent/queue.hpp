// A GPU's command queue: a ring of packets that the runtime fills.
#pragma once

#include "machine.hpp"
#include "packets.hpp"
#include "signal.hpp"

namespace emulator {

constexpr u32 kSmallestQueue = 64, kLargestQueue = 4096;

constexpr bool is_power_of_two(u32 value) { return value != 0 && (value & (value - 1)) == 0; }

struct Queue {
  static Status create(Agent gpu, u32 size, u32 type, Queue** out);
  // Hands the packets published since the last doorbell to the scheduler.
  void submit_new_packets();
  // Gives the oldest packet's slot back to the runtime.
  void retire_packet();

  // hsa_queue_t, then room for the rest of amd_queue_t: the runtime reads and writes both.
  u32 type, features;
  Packet* ring;
  Signal* doorbell;
  u32 size, reserved;
  u64 id;
  char vendor_fields[512];

  Agent gpu;
  std::atomic<u64> written, retired;
  u64 submitted;
};

}  // namespace emulator
