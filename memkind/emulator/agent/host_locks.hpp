// Locked host memory. A GPU reaches it at an alias, or where the driver has SVM, at the host's address.
#pragma once

#include "address_space.hpp"

namespace emulator {

// The alias of the locked range that holds the host byte at `address`, or null.
const Region* alias_of(Address address);
// The same for any byte on the page of `address`, among the ranges that `gpu` may use.
const Region* alias_on_page(Agent gpu, Address address);

}  // namespace emulator
