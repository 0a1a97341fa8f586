#include "scheduler.hpp"

#include <algorithm>
#include <unordered_set>

#include "handlers.hpp"
#include "queue.hpp"

namespace emulator {
namespace {

// HIP's queries wait for up to 100 microseconds; its real waits for seconds or for ever.
constexpr u64 kShortestRealWaitNanoseconds = 10'000'000;
constexpr unsigned kPollsInAWait = 200;

}  // namespace

Work Work::after(Signal* const* dependencies, size_t count, Signal* completion) {
  Work work;
  for (size_t i = 0; i < count; ++i) {
    if (dependencies[i]) work.dependencies.push_back(Condition::completion_of(*dependencies[i]));
  }
  if (completion) work.completion = completion->self;
  return work;
}

void Scheduler::submit(Work work) {
  work_.push_back(std::move(work));
  polls_ = 0;
  advance();
}

bool Scheduler::try_to_finish(Work& work) {
  const u64 started = nanoseconds_now();
  if (work.run && !work.run()) {
    waits_on_memory_ = true;
    // Any work might be the one that writes the awaited value.
    if (work.released) std::for_each(work_.begin(), work_.end(), [](Work& other) { other.released = true; });
    return false;
  }
  if (work.queue) work.queue->retire_packet();
  if (work.completion) {
    work.completion->started = started;
    work.completion->finished = nanoseconds_now();
    --work.completion->value;
  }
  return true;
}

bool Scheduler::run_ready_work() {
  bool progressed = false;
  waits_on_memory_ = false;
  std::vector<const Queue*> stalled;
  for (auto work = work_.begin(); work != work_.end();) {
    // A dependency once met stays met, since HIP reuses the signal while held work still names it.
    auto& unmet = work->dependencies;
    unmet.erase(std::remove_if(unmet.begin(), unmet.end(), std::mem_fn(&Condition::holds)), unmet.end());
    const bool in_turn = std::find(stalled.begin(), stalled.end(), work->queue) == stalled.end();
    const bool held = holding() && work->run && !work->released;
    if (in_turn && unmet.empty() && !held && try_to_finish(*work)) {
      work = work_.erase(work);
      progressed = true;
    } else {
      if (in_turn && work->queue) stalled.push_back(work->queue);
      ++work;
    }
  }
  return progressed;
}

void Scheduler::advance() {
  while (run_ready_work()) {
  }
  changed_.notify_all();
  handlers().notify();
}

bool Scheduler::spread_release(const Signal* wanted) {
  std::unordered_set<const Signal*> needed;
  if (wanted) needed.insert(wanted);
  bool any_released = false;
  for (size_t known = ~size_t{0};
       known != needed.size();) {  // a dependency can be submitted after its dependant
    known = needed.size();
    std::unordered_set<const Queue*> draining;
    for (auto work = work_.rbegin(); work != work_.rend(); ++work) {
      if (!work->released && !needed.count(work->completion.get()) && !draining.count(work->queue)) continue;
      any_released |= !work->released;
      work->released = true;
      if (work->queue) draining.insert(work->queue);
      for (const Condition& dependency : work->dependencies) needed.insert(dependency.signal.get());
    }
  }
  advance();
  return any_released;
}

bool Scheduler::release(const Signal& signal) { return spread_release(&signal); }

void Scheduler::release_oldest(const Queue& queue) {
  const auto oldest =
      std::find_if(work_.begin(), work_.end(), [&](const Work& work) { return work.queue == &queue; });
  if (oldest != work_.end()) oldest->released = true;
  spread_release(nullptr);
}

void Scheduler::cancel(const Queue& queue) {
  work_.remove_if([&](const Work& work) { return work.queue == &queue; });
}

void Scheduler::polled(const Signal& signal) {
  if (++polls_ < kPollsInAWait) return;
  polls_ = 0;
  release(signal);
}

void Scheduler::wait(Lock& lock, const Condition& condition, u64 timeout_nanoseconds) {
  const bool is_query = timeout_nanoseconds < kShortestRealWaitNanoseconds;
  if (is_query && holding() && !condition.holds()) return polled(*condition.signal);
  const u64 started = nanoseconds_now();
  while (!condition.holds()) {
    if (holding()) release(*condition.signal);
    const u64 waited = nanoseconds_now() - started;
    if (condition.holds() || waited >= timeout_nanoseconds) return;
    const u64 longest = std::chrono::nanoseconds(kPollInterval).count();
    changed_.wait_for(lock, std::chrono::nanoseconds(std::min(longest, timeout_nanoseconds - waited)));
  }
}

void Scheduler::end_hold() {
  --holds_;
  advance();
}

u64 Scheduler::pending() const {
  return static_cast<u64>(
      std::count_if(work_.begin(), work_.end(), [](const Work& work) { return !!work.run; }));
}

}  // namespace emulator
