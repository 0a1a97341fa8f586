// What the agent says on stderr.
#pragma once

#include "hsa.hpp"

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

namespace emulator {

// Logs one line if tracing is on.
PRINTF_LIKE void trace(const char* format, ...);

// Aborts, as ROCm does when a GPU touches memory that it may not.
[[noreturn]] void memory_fault(unsigned gpu, Address address, const char* reason);

// Ends the process with a status of its own, so that nobody blames the runtime.
[[noreturn]] PRINTF_LIKE void not_modelled(const char* format, ...);

}  // namespace emulator
