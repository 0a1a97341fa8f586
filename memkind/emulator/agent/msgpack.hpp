// Reads MessagePack, the format of a code object's metadata. Input that ends early reads as zeros.
#pragma once

#include <string_view>
#include <vector>

#include "hsa.hpp"

namespace emulator::msgpack {

struct Value {
  // The entry of a map, or an empty value.
  const Value& operator[](std::string_view key) const {
    for (size_t i = 0; i + 1 < items.size(); i += 2) {
      if (items[i].text == key) return items[i + 1];
    }
    return immortal<Value>();
  }

  u64 number = 0;
  std::string_view text;
  std::vector<Value> items;  // of an array, or a map's keys and values in turn
};

class Reader {
 public:
  explicit Reader(std::string_view input) : rest_(input) {}

  Value read() {
    const auto tag = static_cast<u8>(big_endian(1));
    if (tag < kFixedMap) return {tag, {}, {}};
    if (tag < kFixedArray) return sequence(2 * u64{tag} - 2 * kFixedMap);
    if (tag < kFixedString) return sequence(tag - kFixedArray);
    if (tag < kNil) return {0, take(tag - kFixedString), {}};
    if (tag >= kBinary8 && tag <= kBinary32) return {0, take(big_endian(1u << (tag - kBinary8))), {}};
    if (tag >= kFloat32 && tag <= kFloat64) return {big_endian(4u << (tag - kFloat32)), {}, {}};
    if (tag >= kUnsigned8 && tag < kSigned8) return {big_endian(1u << (tag - kUnsigned8)), {}, {}};
    if (tag >= kSigned8 && tag <= kSigned64) return {big_endian(1u << (tag - kSigned8)), {}, {}};
    if (tag >= kString8 && tag < kArray16) return {0, take(big_endian(1u << (tag - kString8))), {}};
    if (tag >= kArray16 && tag < kMap16) return sequence(big_endian(2u << (tag - kArray16)));
    if (tag >= kMap16 && tag <= kMap32) return sequence(2 * big_endian(2u << (tag - kMap16)));
    return {tag == kTrue, {}, {}};
  }

 private:
  enum Tag : u8 {
    kFixedMap = 0x80,
    kFixedArray = 0x90,
    kFixedString = 0xa0,
    kNil = 0xc0,
    kTrue = 0xc3,
    kBinary8 = 0xc4,
    kBinary32 = 0xc6,
    kFloat32 = 0xca,
    kFloat64 = 0xcb,
    kUnsigned8 = 0xcc,
    kSigned8 = 0xd0,
    kSigned64 = 0xd3,
    kString8 = 0xd9,
    kArray16 = 0xdc,
    kMap16 = 0xde,
    kMap32 = 0xdf,
  };

  std::string_view take(u64 count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  u64 big_endian(unsigned bytes) {
    u64 number = 0;
    for (char byte : take(bytes)) number = number << 8 | static_cast<u8>(byte);
    return number;
  }

  Value sequence(u64 count) {
    Value value;
    while (value.items.size() < count && !rest_.empty()) value.items.push_back(read());
    return value;
  }

  std::string_view rest_;
};

}  // namespace emulator::msgpack
