// The back door that control.py uses.
#include <algorithm>

#include "engine.hpp"
#include "scheduler.hpp"

namespace emulator {

EXPORT bool memkind_agent_copy(Address destination, Address source, u64 size) {
  Lock lock;
  return copy_ignoring_access(destination, source, size);
}

EXPORT void memkind_agent_begin_hold() {
  Lock lock;
  scheduler().begin_hold();
}

EXPORT void memkind_agent_end_hold() {
  Lock lock;
  scheduler().end_hold();
}

EXPORT u64 memkind_agent_pending() {
  Lock lock;
  return scheduler().pending();
}

EXPORT void memkind_agent_add_counters(unsigned gpu, Counters* total) {
  Lock lock;
  const Counters& own = ledger().counters[gpu];
  *total = {total->dma + own.dma, total->kernels + own.kernels, total->bytes + own.bytes,
            total->allocations + own.allocations, total->queues + own.queues,
            total->link_bytes + own.link_bytes};
}

EXPORT void memkind_agent_reset_counters() {
  Lock lock;
  std::fill(std::begin(ledger().counters), std::end(ledger().counters), Counters{});
}

EXPORT u64 memkind_agent_host_bytes() {
  Lock lock;
  return ledger().bytes_in_use(Agent::cpu());
}

// The plan stays the caller's, who reads the number of failures from it.
EXPORT void memkind_agent_add_failure_plan(FailurePlan* plan) {
  Lock lock;
  ledger().failure_plans.push_back(plan);
}

EXPORT void memkind_agent_remove_failure_plan(FailurePlan* plan) {
  Lock lock;
  auto& plans = ledger().failure_plans;
  plans.erase(std::remove(plans.begin(), plans.end(), plan), plans.end());
}

}  // namespace emulator
