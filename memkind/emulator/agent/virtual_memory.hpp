// Virtual memory management: addresses and memory are obtained apart, then mapped to each other.
#pragma once

#include "pages.hpp"

namespace emulator {

struct Reservation {
  Address start;
  u64 size;
  bool is_registered;  // with the driver; if not, these are plain host pages
  std::unique_ptr<Pages> pages;
};

// The reservation that holds `address`, whether or not anything is mapped there, or null.
const Reservation* reservation_at(Address address);

}  // namespace emulator
