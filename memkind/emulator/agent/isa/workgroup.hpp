// The memory that a workgroup's waves share. Every access is checked.
#pragma once

#include <vector>

#include "../engine.hpp"
#include "../packets.hpp"
#include "../report.hpp"

namespace emulator::isa {

class Workgroup {
 public:
  Workgroup(Agent gpu, const DispatchPacket& packet) : gpu_(gpu), packet_(packet), engine_(gpu) {}

  // Local memory starts with a pattern, so that reading it too early shows.
  void clear_local() { local_.assign(packet_.group_bytes, kUnwrittenByte); }
  // Call when other code has run, since that may have unmapped what the engine remembers.
  void forget_translations() { engine_ = Engine(gpu_); }

  void access_global(Address address, void* data, u64 size, Permission need) {
    const u64 place_in_packet = address - reinterpret_cast<Address>(&packet_);
    if (need == kRead && place_in_packet < sizeof packet_ && size <= sizeof packet_ - place_in_packet) {
      std::memcpy(data, to_pointer(address), size);
    } else {
      engine_.exchange(address, static_cast<char*>(data), size, need);
    }
  }

  // For a lane's own accesses. A kernel's arguments, which are not counted, come by scalar loads.
  void access_data(Address address, void* data, u64 size, Permission need) {
    access_global(address, data, size, need);
    engine_.count_link(size, need);
  }

  void access_local(u64 address, void* data, u64 size, Permission need) {
    if (address + size > local_.size()) memory_fault(gpu_.gpu(), address, "it is beyond the workgroup's LDS");
    need == kRead ? std::memcpy(data, &local_[address], size) : std::memcpy(&local_[address], data, size);
  }

 private:
  static constexpr u8 kUnwrittenByte = 0xA5;

  const Agent gpu_;
  const DispatchPacket& packet_;
  Engine engine_;
  std::vector<u8> local_;
};

}  // namespace emulator::isa
