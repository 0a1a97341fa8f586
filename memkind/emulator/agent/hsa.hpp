// The parts of the HSA binary interface that several files share. Handles are passed as integers or pointers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace emulator {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i64 = int64_t;
using Address = uintptr_t;

enum class Status : u32 {
  success = 0,
  error = 0x1000,
  invalid_argument = 0x1001,
  invalid_queue_creation = 0x1002,
  invalid_allocation = 0x1003,
  invalid_agent = 0x1004,
  invalid_region = 0x1005,
  invalid_signal = 0x1006,
  invalid_queue = 0x1007,
  out_of_resources = 0x1008,
  resource_free = 0x100A,
  not_initialized = 0x100B,
};

enum Permission : u32 { kNoAccess = 0, kRead = 1, kWrite = 2, kReadWrite = 3 };

struct Dim3 {
  u32 x, y, z;
};

// Answers a query. The caller names the type, since the attribute fixes the answer's width.
template <class T>
Status answer(void* out, const T& value) {
  std::memcpy(out, &value, sizeof value);
  return Status::success;
}

template <class T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
bool is_zero(const T& value) {
  return value == T{};
}

// State lives until the process ends: the runtime's exit handlers and threads call in after ours have run.
template <class T>
T& immortal() {
  static T& instance = *new T;
  return instance;
}

}  // namespace emulator
