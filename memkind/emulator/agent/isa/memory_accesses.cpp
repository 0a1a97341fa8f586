// Loads and stores of global memory and of a workgroup's local memory (LDS).
#include "table.hpp"

namespace emulator::isa {
namespace {

constexpr u32 kMostWords = 4;

// Which part of its first register an access uses. A load of a half leaves the other half as it is.
enum Part { kWhole, kLowHalf, kHighHalf };

struct Width {
  const char* suffixes;
  u32 bytes;
  Part part;
};

constexpr Width kWidths[] = {
    {"byte ubyte b8 u8", 1, kWhole},
    {"short ushort b16 u16", 2, kWhole},
    {"dword b32", 4, kWhole},
    {"dwordx2 b64", 8, kWhole},
    {"dwordx3 b96", 12, kWhole},
    {"dwordx4 b128", 16, kWhole},
    {"ubyte_d16 u8_d16 d16_u8", 1, kLowHalf},
    {"short_d16 u16_d16 d16_b16", 2, kLowHalf},
    {"byte_d16_hi ubyte_d16_hi b8_d16_hi u8_d16_hi d16_hi_b8 d16_hi_u8", 1, kHighHalf},
    {"short_d16_hi b16_d16_hi u16_d16_hi d16_hi_b16", 2, kHighHalf},
};

// `access(lane, data)` moves one lane's bytes.
template <class Access>
void move_lanes(Wave& wave, const Operand& value, Width width, Permission need, Access access) {
  const u32 words = (width.bytes + kWordBytes - 1) / kWordBytes, shift = width.part == kHighHalf ? 16 : 0;
  const u32 kept = width.part == kWhole ? 0 : ~(u32{UINT16_MAX} << shift);
  const auto registers = &wave.vectors[value.index];
  wave.for_active_lanes([&](u32 lane) {
    u32 data[kMostWords] = {};
    for (u32 word = 0; need == kWrite && word < words; ++word) data[word] = registers[word][lane] >> shift;
    access(lane, data);
    for (u32 word = 0; need == kRead && word < words; ++word)
      registers[word][lane] = (registers[word][lane] & kept) | data[word] << shift;
  });
}

// A load names its value first, and a store its address. That is 64 bits, or 32 on top of a scalar base.
// A flat address is always a global one, since the register that would make it local is not modelled.
Semantics global_access(Width width, Permission need) {
  return [=](Wave& wave, const Instruction& it) {
    const Source<u64> own = wave.source<u64>(it[need == kRead]);
    const bool has_base = it.operands.size() > 2 && it[2].kind != Operand::kAbsent;
    const u64 own_bits = has_base ? UINT32_MAX : UINT64_MAX;
    const Address base = (has_base ? wave.get<u64>(it[2]) : 0) + static_cast<u64>(it.offset);
    move_lanes(wave, it[need == kWrite], width, need, [&](u32 lane, u32* data) {
      wave.group->access_data(base + (own[lane] & own_bits), data, width.bytes, need);
    });
  };
}

Semantics local_access(Width width, Permission need) {
  return [=](Wave& wave, const Instruction& it) {
    const Source<u32> own = wave.source<u32>(it[need == kRead]);
    move_lanes(wave, it[need == kWrite], width, need, [&](u32 lane, u32* data) {
      wave.group->access_local(own[lane] + static_cast<u32>(it.offset), data, width.bytes, need);
    });
  };
}

Semantics scalar_load(u32 words) {
  return [=](Wave& wave, const Instruction& it) {
    const i64 extra = it[2].kind == Operand::kScalar ? wave.get<u32>(it[2]) : wave.get<i64>(it[2]);
    const Address address = wave.get<u64>(it[1]) + static_cast<u64>(extra + it.offset);
    void* registers = &wave.scalars[it[0].index];
    wave.group->access_global(address / kWordBytes * kWordBytes, registers, words * kWordBytes, kRead);
  };
}

}  // namespace

void add_memory_accesses(Table& table) {
  for (const Width& width : kWidths) {
    for (const std::string& suffix : words_of(width.suffixes)) {
      table.add("global_load_" + suffix + " flat_load_" + suffix, global_access(width, kRead));
      table.add("global_store_" + suffix + " flat_store_" + suffix, global_access(width, kWrite));
      table.add("ds_read_" + suffix + " ds_load_" + suffix, local_access(width, kRead));
      table.add("ds_write_" + suffix + " ds_store_" + suffix, local_access(width, kWrite));
    }
  }
  table.add("s_load_dword s_load_b32", scalar_load(1));
  table.add("s_load_dwordx2 s_load_b64", scalar_load(2));
  table.add("s_load_b96", scalar_load(3));
  table.add("s_load_dwordx4 s_load_b128", scalar_load(4));
  table.add("s_load_dwordx8 s_load_b256", scalar_load(8));
  table.add("s_load_dwordx16 s_load_b512", scalar_load(16));
}

}  // namespace emulator::isa
