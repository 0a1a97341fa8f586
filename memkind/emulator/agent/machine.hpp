// The emulated hardware: its agents and their memory pools.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hsa.hpp"

namespace emulator {

constexpr unsigned kMaxGpus = 16;  // MAX_GPUS in machine.py
constexpr u64 kPoolBytes = u64{64} << 30;

struct Machine {
  Machine();  // from the variables that machine.py sets

  std::vector<std::string> architectures;
  std::vector<unsigned> visible_gpus;  // after ROCR_VISIBLE_DEVICES
  bool peer_access, hmm, xnack, large_bar, hold, trace, interpret, svm, partitions;
  bool has_uncached_pools, describes_mappings;  // these come with a newer ROCr, which is of HIP's release
};

inline const Machine& machine() { return immortal<Machine>(); }

// Bit `handle` stands for an agent.
using AgentSet = u32;

struct Agent {
  static constexpr u64 kCpuHandle = 1, kFirstGpuHandle = 2;
  static Agent cpu() { return {kCpuHandle}; }
  static Agent of_gpu(unsigned gpu) { return {kFirstGpuHandle + gpu}; }

  bool is_cpu() const { return handle == kCpuHandle; }
  bool is_gpu() const {
    return handle >= kFirstGpuHandle && handle - kFirstGpuHandle < machine().architectures.size();
  }
  bool exists() const { return is_cpu() || is_gpu(); }
  unsigned gpu() const { return static_cast<unsigned>(handle - kFirstGpuHandle); }
  const std::string& architecture() const { return machine().architectures[gpu()]; }
  AgentSet bit() const { return AgentSet{1} << handle; }
  std::string name() const { return is_cpu() ? "CPU" : "GPU " + std::to_string(gpu()); }
  std::string uuid() const;
  bool operator==(Agent other) const { return handle == other.handle; }

  u64 handle;
};

AgentSet all_gpus();

// Nothing if one of the handles is no agent.
std::optional<AgentSet> set_of(const Agent* agents, size_t count);

struct Pool {
  enum Kind : u64 { kFineGrained, kKernelArguments, kCoarseGrained, kGroup, kUncached, kKinds };
  static Pool of(Agent owner, Kind kind) { return {owner.handle * kKinds + kind}; }

  Agent owner() const { return {handle / kKinds}; }
  Kind kind() const { return static_cast<Kind>(handle % kKinds); }
  bool exists() const {
    if (kind() == kUncached && !machine().has_uncached_pools) return false;
    return owner().exists() && kind() != (owner().is_cpu() ? kGroup : kKernelArguments);
  }
  bool allocates() const { return exists() && kind() != kGroup; }
  u32 global_flags() const;
  // Whether the hardware lets `agent` be given access.
  bool reachable_by(Agent agent) const;

  u64 handle;
};

}  // namespace emulator
