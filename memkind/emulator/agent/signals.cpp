// The signal calls.
#include "handlers.hpp"
#include "queue.hpp"
#include "scheduler.hpp"

namespace emulator {
namespace {

struct TimeRange {
  u64 start, end;
};

void signal_changed(const Signal& signal) {
  if (signal.doorbell_of) signal.doorbell_of->submit_new_packets();
  scheduler().advance();
}

}  // namespace

// HSA has one call for each memory order. The agent's are all sequentially consistent.
#define SAME_AS(original, name) EXPORT decltype(original) name __attribute__((alias(#original)))

EXPORT Status hsa_signal_create(i64 value, u32 /*consumer_count*/, const Agent* /*consumers*/, Signal** out) {
  if (!out) return Status::invalid_argument;
  *out = Signal::create(value);
  return Status::success;
}

EXPORT Status hsa_amd_signal_create(i64 value, u32 count, const Agent* consumers, u64 /*attributes*/,
                                    Signal** out) {
  return hsa_signal_create(value, count, consumers, out);
}

EXPORT Status hsa_signal_destroy(Signal* signal) {
  if (!signal) return Status::invalid_argument;
  Lock lock;
  signal->destroy();
  return Status::success;
}

EXPORT Status hsa_amd_signal_value_pointer(Signal* signal, std::atomic<i64>** out) {
  if (!signal) return Status::invalid_signal;
  Lock lock;
  signal->exposed = true;
  *out = &signal->value;
  return Status::success;
}

EXPORT i64 hsa_signal_load_relaxed(const Signal* signal) {
  if (signal->value > 0 && scheduler().holding()) {
    Lock lock;
    scheduler().polled(*signal);
  }
  return signal->value;
}
SAME_AS(hsa_signal_load_relaxed, hsa_signal_load_scacquire);

EXPORT void hsa_signal_silent_store_relaxed(Signal* signal, i64 value) noexcept { signal->value = value; }
SAME_AS(hsa_signal_silent_store_relaxed, hsa_signal_silent_store_screlease);

EXPORT void hsa_signal_store_relaxed(Signal* signal, i64 value) {
  Lock lock;
  signal->value = value;
  signal_changed(*signal);
}
SAME_AS(hsa_signal_store_relaxed, hsa_signal_store_screlease);

EXPORT void hsa_signal_add_relaxed(Signal* signal, i64 value) {
  Lock lock;
  signal->value += value;
  signal_changed(*signal);
}
SAME_AS(hsa_signal_add_relaxed, hsa_signal_add_screlease);

EXPORT void hsa_signal_subtract_relaxed(Signal* signal, i64 value) { hsa_signal_add_relaxed(signal, -value); }
SAME_AS(hsa_signal_subtract_relaxed, hsa_signal_subtract_screlease);

EXPORT i64 hsa_signal_wait_scacquire(const Signal* signal, Comparison comparison, i64 operand, u64 timeout,
                                     u32 /*wait_state*/) {
  Lock lock;
  const Condition condition{signal->self, comparison, operand};
  scheduler().wait(lock, condition, timeout);
  return signal->value;
}
SAME_AS(hsa_signal_wait_scacquire, hsa_signal_wait_relaxed);

EXPORT Status hsa_amd_signal_async_handler(const Signal* signal, Comparison comparison, i64 operand,
                                           bool (*call)(i64, void*), void* argument) {
  if (!signal) return Status::invalid_signal;
  if (!call) return Status::invalid_argument;
  Lock lock;
  handlers().attach({{signal->self, comparison, operand}, call, argument, std::this_thread::get_id()});
  return Status::success;
}

EXPORT Status hsa_amd_profiling_get_async_copy_time(const Signal* signal, TimeRange* out) {
  if (!signal) return Status::invalid_signal;
  Lock lock;
  *out = {signal->started, signal->finished};
  return Status::success;
}

EXPORT Status hsa_amd_profiling_get_dispatch_time(Agent, const Signal* signal, TimeRange* out) {
  return hsa_amd_profiling_get_async_copy_time(signal, out);
}

}  // namespace emulator
