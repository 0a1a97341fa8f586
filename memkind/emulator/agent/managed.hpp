// Shared virtual memory: ordinary pages of the process that GPUs have been told they may use.
#pragma once

#include "machine.hpp"

namespace emulator {

// The end of the managed range at `address` that `gpu` can use, or `address` if there is none.
Address end_of_managed(Agent gpu, Address address);

void forget_managed(Address address, u64 size);

}  // namespace emulator
