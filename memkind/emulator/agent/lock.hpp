// One lock guards all of the agent's state. Exported functions take it; the rest assume that it is held.
#pragma once

#include <mutex>

#include "hsa.hpp"

namespace emulator {

struct Lock : std::unique_lock<std::mutex> {
  Lock() : unique_lock(immortal<std::mutex>()) {}
};

}  // namespace emulator
