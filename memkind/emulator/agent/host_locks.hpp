// Locked host memory. As on hardware, a GPU reaches it at an alias and not at the host's address.
#pragma once

#include "address_space.hpp"

namespace emulator {

// The alias of the locked range that holds the host byte at `address`, or null.
const Region* alias_of(Address address);

}  // namespace emulator
