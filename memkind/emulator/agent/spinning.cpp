// Some of HIP's waits never reach HSA: the thread yields in a loop until a signal handler sets a flag.
// Held work must run for those too, so the agent stands in for sched_yield.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "handlers.hpp"
#include "scheduler.hpp"

namespace emulator {
namespace {

bool is_in_hip(const void* code) {
  thread_local const void* last_code = nullptr;
  thread_local bool last_answer = false;
  if (code != last_code) {
    Dl_info library;
    last_answer = dladdr(code, &library) && std::strstr(library.dli_fname, "amdhip64");
    last_code = code;
  }
  return last_answer;
}

}  // namespace

EXPORT int sched_yield() noexcept {
  if (is_in_hip(__builtin_return_address(0))) {
    Lock lock;
    handlers().help_spinning_thread(lock);
  }
  return static_cast<int>(syscall(SYS_sched_yield));
}

}  // namespace emulator
