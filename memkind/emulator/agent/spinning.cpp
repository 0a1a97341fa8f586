// Some of HIP's waits never reach HSA: the thread yields in a loop until a signal handler sets a flag.
// Held work must run for those too, so the agent stands in for sched_yield.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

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

void help_here() {
  Lock lock;
  handlers().help_spinning_thread(lock);
}

// A second runtime may bring a second agent, but its calls to sched_yield still reach the first.
std::atomic<void (*)()> second_agents_help{nullptr};

__attribute__((constructor)) void introduce_to_first_agent() {
  using Introduce = void (*)(void (*)());
  if (void* const introduce = dlsym(RTLD_DEFAULT, "memkind_agent_introduce")) {
    reinterpret_cast<Introduce>(introduce)(help_here);
  }
}

}  // namespace

EXPORT void memkind_agent_introduce(void (*help)()) {
  if (help != help_here) second_agents_help = help;
}

EXPORT int sched_yield() noexcept {
  if (is_in_hip(__builtin_return_address(0))) {
    help_here();
    if (const auto help = second_agents_help.load()) help();
  }
  return static_cast<int>(syscall(SYS_sched_yield));
}

}  // namespace emulator
