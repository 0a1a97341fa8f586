// Decides when queued work runs.
//
// Work runs on the thread that makes it ready, so there is no engine thread and no race. Normally that is as
// early as possible. While work is held it is as late as possible: a wait releases only what it depends on.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <vector>

#include "lock.hpp"
#include "machine.hpp"
#include "signal.hpp"

namespace emulator {

// How often to look at memory that can change without an HSA call.
constexpr std::chrono::milliseconds kPollInterval{1};

struct Work {
  // Work that does nothing but signal `completion` once the dependencies are complete. Any may be null.
  static Work after(Signal* const* dependencies, size_t count, Signal* completion);

  std::vector<Condition> dependencies;
  std::shared_ptr<Signal> completion;
  Queue* queue = nullptr;     // work in one queue runs in order
  std::function<bool()> run;  // false: it is waiting for a value in memory. Empty for a barrier
  bool released = false;
};

class Scheduler {
 public:
  void submit(Work work);
  // Runs whatever can run, and wakes whoever is waiting.
  void advance();

  // Returns when `condition` holds or the time is up.
  void wait(Lock& lock, const Condition& condition, u64 timeout_nanoseconds);
  // Notes a look at an unfinished signal. Enough of them in a row amount to a wait.
  void polled(const Signal& signal);
  // Lets the held work that leads to `signal` run. False if there was none.
  bool release(const Signal& signal);
  void release_oldest(const Queue& queue);
  void cancel(const Queue& queue);

  void begin_hold() { ++holds_; }
  void end_hold();
  bool holding() const { return holds_ > 0; }
  bool waits_on_memory() const { return waits_on_memory_; }
  u64 pending() const;

 private:
  // Releases the work that completes `wanted`, if given, and all that released work waits for.
  bool spread_release(const Signal* wanted);
  bool try_to_finish(Work& work);
  bool run_ready_work();

  std::list<Work> work_;
  std::condition_variable changed_;
  std::atomic<unsigned> holds_{machine().hold};
  unsigned polls_ = 0;
  bool waits_on_memory_ = false;
};

inline Scheduler& scheduler() { return immortal<Scheduler>(); }

}  // namespace emulator
