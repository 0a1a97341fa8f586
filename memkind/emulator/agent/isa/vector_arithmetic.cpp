// Arithmetic that each active lane does on its own values.
#include <cmath>

#include "table.hpp"

namespace emulator::isa {
namespace {

u32 product_of_24_bits(u32 a, u32 b) { return low_bits(a, 24) * low_bits(b, 24); }

// The operands are the result, the mask of carries out, two sources, and maybe the mask of carries in.
void add_carrying(Table& table, std::string_view names, u64 (*exact)(u64 a, u64 b, u64 carry)) {
  table.add(names, [=](Wave& wave, const Instruction& it) {
    const Source<u32> a = wave.source<u32>(it[2]), b = wave.source<u32>(it[3]);
    const u64 carries_in = it.operands.size() > 4 ? wave.mask(it[4]) : 0;
    u64 carries_out = 0;
    wave.for_active_lanes([&](u32 lane) {
      const u64 result = exact(a[lane], b[lane], carries_in >> lane & 1);
      wave.set_lane(it[0], lane, static_cast<u32>(result));
      carries_out |= u64{high_half(result) != 0} << lane;
    });
    wave.set_mask(it[1], carries_out);
  });
}

template <class Narrow, class Wide>
void multiply_and_add_wide(Wave& wave, const Instruction& it) {
  const Source<Narrow> a = wave.source<Narrow>(it[2]), b = wave.source<Narrow>(it[3]);
  const Source<Wide> addend = wave.source<Wide>(it[4]);
  const Operand& destination = it[0];
  u64 overflows = 0;
  wave.for_active_lanes([&](u32 lane) {
    Wide sum;
    overflows |= u64{__builtin_add_overflow(Wide{a[lane]} * b[lane], addend[lane], &sum)} << lane;
    wave.set_lane(destination, lane, sum);
  });
  wave.set_mask(it[1], overflows);
}

// In a dual instruction the mask is not written out.
void select(Wave& wave, const Instruction& it) {
  const u64 bits = wave.mask(it.operands.size() > 3 ? it[3] : Operand::scalar(kVcc));
  const Source<u32> choices[] = {wave.source<u32>(it[1]), wave.source<u32>(it[2])};
  wave.for_active_lanes([&](u32 lane) { wave.set_lane(it[0], lane, choices[bits >> lane & 1][lane]); });
}

void move_two_halves(Wave& wave, const Instruction& it) {
  const auto half = [&](u32 source, u32 lane) {
    const u64 value = wave.source<u64>(it[1 + source])[lane];
    return it.high_half[source] ? high_half(value) : static_cast<u32>(value);
  };
  wave.for_active_lanes(
      [&](u32 lane) { wave.set_lane(it[0], lane, half(0, lane) | u64{half(1, lane)} << 32); });
}

void read_first_lane(Wave& wave, const Instruction& it) {
  const auto lane = static_cast<u32>(wave.active() ? __builtin_ctzll(wave.active()) : 0);
  wave.set(it[0], wave.source<u32>(it[1])[lane]);
}

void add_to_destination(Wave& wave, const Instruction& it) {
  const Source<float> sum = wave.source<float>(it[0]), a = wave.source<float>(it[1]),
                      b = wave.source<float>(it[2]);
  wave.for_active_lanes([&](u32 lane) { wave.set_lane(it[0], lane, std::fma(a[lane], b[lane], sum[lane])); });
}

void add_bitwise(Table& table) {
  table.vector("v_mov_b32", [](u32 a) { return a; });
  table.vector("v_mov_b64", [](u64 a) { return a; });
  table.vector("v_not_b32", [](u32 a) { return ~a; });
  table.vector("v_bfrev_b32", [](u32 a) { return reversed_bits(a); });
  table.vector("v_and_b32", [](u32 a, u32 b) { return a & b; });
  table.vector("v_or_b32", [](u32 a, u32 b) { return a | b; });
  table.vector("v_xor_b32", [](u32 a, u32 b) { return a ^ b; });
  table.vector("v_xnor_b32", [](u32 a, u32 b) { return ~(a ^ b); });
  table.vector("v_or3_b32", [](u32 a, u32 b, u32 c) { return a | b | c; });
  table.vector("v_and_or_b32", [](u32 a, u32 b, u32 c) { return (a & b) | c; });
  table.vector("v_lshlrev_b32", [](u32 count, u32 a) { return a << shift_of<u32>(count); });
  table.vector("v_lshlrev_b64", [](u32 count, u64 a) { return a << shift_of<u64>(count); });
  table.vector("v_lshrrev_b32", [](u32 count, u32 a) { return a >> shift_of<u32>(count); });
  table.vector("v_lshrrev_b64", [](u32 count, u64 a) { return a >> shift_of<u64>(count); });
  table.vector("v_ashrrev_i32", [](u32 count, i32 a) { return a >> shift_of<i32>(count); });
  table.vector("v_ashrrev_i64", [](u32 count, i64 a) { return a >> shift_of<i64>(count); });
  table.vector("v_lshl_or_b32", [](u32 a, u32 count, u32 b) { return a << shift_of<u32>(count) | b; });
  table.vector("v_bfe_u32", [](u32 a, u32 first, u32 count) {
    return low_bits(a >> shift_of<u32>(first), shift_of<u32>(count));
  });
  table.vector("v_alignbit_b32", [](u32 high, u32 low, u32 count) {
    return static_cast<u32>((u64{high} << 32 | low) >> shift_of<u32>(count));
  });
  table.add("v_cndmask_b32", select);
  table.add("v_pk_mov_b32", move_two_halves);
  table.add("v_readfirstlane_b32", read_first_lane);
}

void add_integer(Table& table) {
  table.vector("v_add_u32 v_add_nc_u32", [](u32 a, u32 b) { return a + b; });
  table.vector("v_sub_u32 v_sub_nc_u32", [](u32 a, u32 b) { return a - b; });
  table.vector("v_subrev_u32 v_subrev_nc_u32", [](u32 a, u32 b) { return b - a; });
  table.vector("v_add3_u32", [](u32 a, u32 b, u32 c) { return a + b + c; });
  table.vector("v_xad_u32", [](u32 a, u32 b, u32 c) { return (a ^ b) + c; });
  table.vector("v_add_lshl_u32", [](u32 a, u32 b, u32 count) { return (a + b) << shift_of<u32>(count); });
  table.vector("v_lshl_add_u32", [](u32 a, u32 count, u32 b) { return (a << shift_of<u32>(count)) + b; });
  table.vector("v_lshl_add_u64", [](u64 a, u32 count, u64 b) { return (a << low_bits(count, 3)) + b; });
  table.vector("v_min_u32", [](u32 a, u32 b) { return std::min(a, b); });
  table.vector("v_max_u32", [](u32 a, u32 b) { return std::max(a, b); });
  table.vector("v_min_i32", [](i32 a, i32 b) { return std::min(a, b); });
  table.vector("v_max_i32", [](i32 a, i32 b) { return std::max(a, b); });
  table.vector("v_mul_lo_u32", [](u32 a, u32 b) { return a * b; });
  table.vector("v_mul_hi_u32", [](u32 a, u32 b) { return high_half(u64{a} * b); });
  table.vector("v_mul_u32_u24", [](u32 a, u32 b) { return product_of_24_bits(a, b); });
  table.vector("v_mad_u32_u24", [](u32 a, u32 b, u32 c) { return product_of_24_bits(a, b) + c; });
  table.add("v_mad_u64_u32 v_mad_co_u64_u32", multiply_and_add_wide<u32, u64>);
  table.add("v_mad_i64_i32 v_mad_co_i64_i32", multiply_and_add_wide<i32, i64>);
  add_carrying(table, "v_add_co_u32 v_addc_co_u32 v_add_co_ci_u32",
               [](u64 a, u64 b, u64 carry) { return a + b + carry; });
  add_carrying(table, "v_sub_co_u32 v_subb_co_u32 v_sub_co_ci_u32",
               [](u64 a, u64 b, u64 borrow) { return a - b - borrow; });
  add_carrying(table, "v_subrev_co_u32 v_subbrev_co_u32 v_subrev_co_ci_u32",
               [](u64 a, u64 b, u64 borrow) { return b - a - borrow; });
}

// Enough for simple kernels, and for the reciprocal that integer division starts from.
void add_floating_point(Table& table) {
  table.vector("v_add_f32", [](float a, float b) { return a + b; });
  table.vector("v_sub_f32", [](float a, float b) { return a - b; });
  table.vector("v_mul_f32", [](float a, float b) { return a * b; });
  table.vector("v_fma_f32", [](float a, float b, float c) { return std::fma(a, b, c); });
  table.vector("v_rcp_f32 v_rcp_iflag_f32", [](float a) { return 1 / a; });
  table.vector("v_cvt_f32_i32", [](i32 a) { return static_cast<float>(a); });
  table.vector("v_cvt_f32_u32", [](u32 a) { return static_cast<float>(a); });
  table.vector("v_cvt_u32_f32", [](float a) { return saturated(a); });
  table.add("v_fmac_f32", add_to_destination);
}

}  // namespace

void add_vector_arithmetic(Table& table) {
  add_bitwise(table);
  add_integer(table);
  add_floating_point(table);
}

}  // namespace emulator::isa
