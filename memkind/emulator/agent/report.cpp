#include "report.hpp"

#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "machine.hpp"

namespace emulator {
namespace {

constexpr int kNotModelledStatus = 86;  // NOT_MODELLED_STATUS in errors.py
constexpr size_t kLongestMessage = 1024;

void say(const char* before, const char* format, va_list arguments, const char* after) {
  char message[kLongestMessage];
  std::vsnprintf(message, sizeof message, format, arguments);
  std::fprintf(stderr, "memkind emulate: %s%s%s\n", before, message, after);
}

}  // namespace

void trace(const char* format, ...) {
  if (!machine().trace) return;
  va_list arguments;
  va_start(arguments, format);
  say("", format, arguments, "");
  va_end(arguments);
}

void memory_fault(unsigned gpu, Address address, const char* reason) {
  std::fprintf(stderr, "memkind emulate: Memory access fault by GPU %u on address %#lx: %s\n", gpu, address,
               reason);
  std::abort();
}

void not_modelled(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  say("not modelled: ", format, arguments, ". This is a limit of the emulator, not a fault in ROCm.");
  va_end(arguments);
  _exit(kNotModelledStatus);
}

}  // namespace emulator
