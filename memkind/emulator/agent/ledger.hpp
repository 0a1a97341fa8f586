// What the agent has been asked to do, and which requests it is to refuse. control.py mirrors these layouts.
#pragma once

#include "machine.hpp"

namespace emulator {

struct Counters {
  u64 dma, kernels, bytes, allocations, queues, link_bytes;
};

enum Request : u32 { kDeviceAllocation = 1, kHostAllocation = 2, kHostLock = 4, kDmaTransfer = 8 };

// Lets `after` matching requests through, then refuses `count`.
struct FailurePlan {
  u64 requests, after, count, failed;
};

struct Ledger {
  Counters& of(Agent gpu) { return counters[gpu.gpu()]; }
  u64& bytes_in_use(Agent owner) { return bytes_by_handle[owner.handle]; }

  bool refuses(Request request) {
    bool refused = false;
    for (FailurePlan* plan : failure_plans) {
      if (!(plan->requests & request)) continue;
      if (plan->after > 0) {
        --plan->after;
      } else if (plan->failed < plan->count) {
        ++plan->failed;
        refused = true;
      }
    }
    return refused;
  }

  Counters counters[kMaxGpus] = {};
  u64 bytes_by_handle[Agent::kFirstGpuHandle + kMaxGpus] = {};
  std::vector<FailurePlan*> failure_plans;
};

inline Ledger& ledger() { return immortal<Ledger>(); }

}  // namespace emulator
