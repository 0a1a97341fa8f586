#include "blit_kernels.hpp"

#include <algorithm>

#include "report.hpp"

namespace emulator {
namespace {

constexpr u64 kWordBytes = 4, kVectorBytes = 16;

// A copy kernel moves 16-byte vectors if told to, and otherwise words.
u64 copy_unit(u64 alignment) { return alignment == kVectorBytes ? kVectorBytes : kWordBytes; }

// How many steps a loop takes from `start` until it reaches `end`.
u64 steps_until(Address end, Address start, u64 step) {
  return end > start ? round_up(end - start, step) / step : 0;
}

// Up to ROCm 6.0: one work-item for each byte, or one for each word and a last one for the remainder.
bool copy_by_work_item(Dispatch& call) {
  constexpr u64 kBytewise = 8;
  const Address source = call.next(), destination = call.next();
  const u64 source_offset = call.next(), destination_offset = call.next(), items = call.next();
  const u64 remainder = call.next();
  u64 size = std::min<u64>(items, call.grid.x);
  if (remainder != kBytewise)
    size = size == items && items > 0 ? (items - 1) * kWordBytes + remainder : size * kWordBytes;
  call.engine.copy(destination + destination_offset, source + source_offset, size);
  return true;
}

// From 6.1: whole units up to an end address, then the remainder.
bool copy_to_end(Dispatch& call, Address destination, Address source) {
  const u64 size = call.next(), remainder = call.next(), unit = copy_unit(call.next());
  const Address end = call.next();
  call.engine.copy(destination, source, steps_until(end, destination, unit) * unit);
  call.engine.copy(destination + size - remainder, source + size - remainder, remainder);
  return true;
}

bool copy_to_end_from_offsets(Dispatch& call) {
  const Address source = call.next(), destination = call.next();
  const u64 source_offset = call.next(), destination_offset = call.next();
  return copy_to_end(call, destination + destination_offset, source + source_offset);
}

bool copy_to_end_from_pointers(Dispatch& call) {
  const Address source = call.next(), destination = call.next();
  return copy_to_end(call, destination, source);
}

bool copy_aligned(Dispatch& call) {
  const Address source = call.next(), destination = call.next();
  const u64 source_offset = call.next(), destination_offset = call.next(), items = call.next();
  const u64 unit = copy_unit(call.next());
  call.engine.copy(destination + destination_offset * unit, source + source_offset * unit,
                   std::min<u64>(items, call.grid.x) * unit);
  return true;
}

template <bool kAligned>
bool copy_rectangle(Dispatch& call) {
  struct Side {
    Pitched in_bytes(Address base, u64 unit) const {
      return {base + offset * unit, row * unit, slice * unit};
    }
    u64 row, slice, offset;
  };
  struct Size {
    u64 width, height, depth, alignment;
  };
  const Address source = call.next(), destination = call.next();
  const Side from = call.next<Side>(), to = call.next<Side>();
  const Size size = call.next<Size>();
  const u64 unit = kAligned ? copy_unit(size.alignment) : 1;
  call.engine.copy(to.in_bytes(destination, unit), from.in_bytes(source, unit),
                   {std::min<u64>(size.width, call.grid.x) * unit, std::min<u64>(size.height, call.grid.y),
                    std::min<u64>(size.depth, call.grid.z)});
  return true;
}

struct FillTarget {
  Address start;
  u64 unit;
  std::string pattern;
};

// Older fills take a pointer for each element width from one byte up, and use the widest that is not null.
FillTarget typed_fill_target(Dispatch& call, u64 widest) {
  FillTarget target{0, 1, {}};
  for (u64 unit = 1; unit <= widest; unit *= 2) {
    if (const Address pointer = call.next()) target = {pointer, unit, {}};
  }
  const Address pattern = call.next();
  target.pattern = call.engine.read(pattern, call.next() * target.unit);
  target.start += call.next() * target.unit;
  return target;
}

bool fill_by_work_item(Dispatch& call) {
  const FillTarget target = typed_fill_target(call, sizeof(u64));
  call.engine.fill(target.start, target.pattern, std::min<u64>(call.next(), call.grid.x));
  return true;
}

bool fill_to_end(Dispatch& call, Address start, const std::string& pattern) {
  call.engine.fill(start, pattern, steps_until(call.next(), start, pattern.size()));
  return true;
}

bool fill_to_end_from_offset(Dispatch& call) {
  const FillTarget target = typed_fill_target(call, kVectorBytes);
  return fill_to_end(call, target.start, target.pattern);
}

bool fill_to_end_from_pointer(Dispatch& call) {
  const Address start = call.next(), pattern = call.next();
  const u64 elements = call.next(), unit = call.next();
  return fill_to_end(call, start, call.engine.read(pattern, elements * unit));
}

bool fill_rectangle(Dispatch& call) {
  const FillTarget target = typed_fill_target(call, sizeof(u64));
  if (target.pattern.size() != target.unit) not_modelled("a 2D fill whose work-items overlap");
  const u64 width = std::min<u64>(call.next(), call.grid.x), height = std::min<u64>(call.next(), call.grid.y);
  const u64 pitch = call.next() * target.unit;
  for (u64 y = 0; y < height; ++y) call.engine.fill(target.start + y * pitch, target.pattern, width);
  return true;
}

struct StreamValue {
  Address address;
  u64 size;
};

StreamValue stream_value(Dispatch& call) {
  const Address narrow = call.next(), wide = call.next();
  return narrow ? StreamValue{narrow, sizeof(u32)} : StreamValue{wide, sizeof(u64)};
}

bool write_value(Dispatch& call) {
  const StreamValue target = stream_value(call);
  const u64 value = call.next();
  call.engine.fill(target.address, {reinterpret_cast<const char*>(&value), target.size}, 1);
  return true;
}

bool wait_for_value(Dispatch& call) {
  enum Test : u64 { kAtLeast, kEqual, kAnd, kNor };
  const StreamValue target = stream_value(call);
  const u64 width_mask = target.size == sizeof(u32) ? UINT32_MAX : UINT64_MAX;
  const u64 operand = call.next() & width_mask, test = call.next(), mask = call.next() & width_mask;
  u64 value = 0;
  call.engine.read(target.address, target.size).copy(reinterpret_cast<char*>(&value), sizeof value);
  switch (test) {
    case kAtLeast: return (value & mask) >= operand;
    case kEqual: return (value & mask) == operand;
    case kAnd: return (value & mask & operand) != 0;
    case kNor: return ((value | operand) & mask) != mask;
    default: return true;
  }
}

constexpr std::string_view kBlitPrefix = "__amd_rocclr_";

// The signature must match too: a kernel that has changed must be interpreted, not misread.
constexpr struct {
  std::string_view name, signature;
  KernelModel model;
} kModels[] = {
    {"copyBuffer", "ppllli", copy_by_work_item},            // up to 6.0
    {"copyBuffer", "ppllliili", copy_to_end_from_offsets},  // 6.1
    {"copyBuffer", "ppliili", copy_to_end_from_pointers},   // 6.3
    {"copyBuffer", "ppliilii", copy_to_end_from_pointers},  // 7
    {"copyBufferAligned", "ppllli", copy_aligned},
    {"copyBufferRect", "ppvvv", copy_rectangle<false>},
    {"copyBufferRectAligned", "ppvvv", copy_rectangle<true>},
    {"fillBufferAligned", "pppppill", fill_by_work_item},          // up to 6.0
    {"fillBufferAligned", "ppppppilli", fill_to_end_from_offset},  // 6.1
    {"fillBufferAligned", "ppiili", fill_to_end_from_pointer},     // 6.3
    {"fillBufferAligned", "ppiilii", fill_to_end_from_pointer},    // 7
    {"fillBufferAligned2D", "pppppillll", fill_rectangle},
    {"streamOpsWrite", "ppll", write_value},  // up to 6.1
    {"streamOpsWrite", "ppl", write_value},
    {"streamOpsWait", "pplll", wait_for_value},
};

}  // namespace

KernelModel model_of(const Kernel& kernel) {
  if (kernel.name.rfind(kBlitPrefix, 0) != 0) return nullptr;
  const std::string_view name = std::string_view(kernel.name).substr(kBlitPrefix.size());
  for (const auto& entry : kModels) {
    if (entry.name == name && entry.signature == kernel.signature) return entry.model;
  }
  return nullptr;
}

}  // namespace emulator
