// Arithmetic that a wave does once, for all its lanes.
#include "table.hpp"

namespace emulator::isa {
namespace {

// With "saveexec", the second source and the destination are the active lanes, whose old value is kept.
template <class T>
void add_logic(Table& table, std::string_view operations, const std::string& type, T (*function)(T, T)) {
  for (const std::string& operation : words_of(operations)) {
    table.scalar_tested("s_" + operation + type, [=](T a, T b) { return function(a, b); });
    table.add("s_" + operation + "_saveexec" + type, [=](Wave& wave, const Instruction& it) {
      const T before = wave.get<T>(Operand::scalar(kExec)), after = function(wave.get<T>(it[1]), before);
      wave.set(it[0], before);
      wave.set(Operand::scalar(kExec), after);
      wave.condition = after != 0;
    });
  }
}

template <class T>
void add_bitwise(Table& table, const std::string& type) {
  add_logic<T>(table, "and", type, [](T a, T b) { return a & b; });
  add_logic<T>(table, "or", type, [](T a, T b) { return a | b; });
  add_logic<T>(table, "xor", type, [](T a, T b) { return a ^ b; });
  add_logic<T>(table, "xnor", type, [](T a, T b) { return ~(a ^ b); });
  add_logic<T>(table, "andn2 and_not1", type, [](T a, T b) { return a & ~b; });
  add_logic<T>(table, "orn2 or_not1", type, [](T a, T b) { return a | ~b; });
  table.scalar_tested("s_not" + type, [](T a) { return ~a; });
  table.scalar_tested("s_lshl" + type, [](T a, u32 count) { return a << shift_of<T>(count); });
  table.scalar_tested("s_lshr" + type, [](T a, u32 count) { return a >> shift_of<T>(count); });
  table.scalar("s_mov" + type, [](T a) { return a; });
  table.add("s_cselect" + type, [](Wave& wave, const Instruction& it) {
    wave.set(it[0], wave.get<T>(it[wave.condition ? 1 : 2]));
  });
}

// SCC is the carry, the borrow or the overflow: whether the exact result does not fit in T.
template <class T>
void add_sum(Table& table, std::string_view names, i64 (*exact)(i64 a, i64 b, bool carry)) {
  table.add(names, [=](Wave& wave, const Instruction& it) {
    const i64 result = exact(wave.get<T>(it[1]), wave.get<T>(it[2]), wave.condition);
    wave.set(it[0], static_cast<T>(result));
    wave.condition = result != static_cast<T>(result);
  });
}

// SCC says whether the first source was chosen.
template <class T, class Prefers>
void add_choice(Table& table, std::string_view name, Prefers prefers) {
  table.add(name, [=](Wave& wave, const Instruction& it) {
    const T a = wave.get<T>(it[1]), b = wave.get<T>(it[2]);
    wave.condition = prefers(a, b);
    wave.set(it[0], wave.condition ? a : b);
  });
}

}  // namespace

void add_scalar_arithmetic(Table& table) {
  add_bitwise<u32>(table, "_b32");
  add_bitwise<u64>(table, "_b64");

  add_sum<u32>(table, "s_add_u32 s_add_co_u32", [](i64 a, i64 b, bool) { return a + b; });
  add_sum<i32>(table, "s_add_i32 s_add_co_i32", [](i64 a, i64 b, bool) { return a + b; });
  add_sum<u32>(table, "s_sub_u32 s_sub_co_u32", [](i64 a, i64 b, bool) { return a - b; });
  add_sum<i32>(table, "s_sub_i32 s_sub_co_i32", [](i64 a, i64 b, bool) { return a - b; });
  add_sum<u32>(table, "s_addc_u32 s_add_co_ci_u32", [](i64 a, i64 b, bool carry) { return a + b + carry; });
  add_sum<u32>(table, "s_subb_u32 s_sub_co_ci_u32", [](i64 a, i64 b, bool borrow) { return a - b - borrow; });
  add_choice<u32>(table, "s_min_u32", std::less<u32>());
  add_choice<u32>(table, "s_max_u32", std::greater<u32>());

  table.scalar("s_movk_i32", [](i16 a) { return i32{a}; });
  table.add("s_addk_i32 s_addk_co_i32", [](Wave& wave, const Instruction& it) {
    const i64 sum = i64{wave.get<i32>(it[0])} + wave.get<i16>(it[1]);
    wave.set(it[0], static_cast<i32>(sum));
    wave.condition = sum != static_cast<i32>(sum);
  });
  table.add("s_mulk_i32", [](Wave& wave, const Instruction& it) {
    wave.set(it[0], wave.get<u32>(it[0]) * static_cast<u32>(wave.get<i16>(it[1])));
  });
  table.scalar("s_add_nc_u64", [](u64 a, u64 b) { return a + b; });
  table.scalar("s_sub_nc_u64", [](u64 a, u64 b) { return a - b; });
  table.scalar("s_mul_i32", [](u32 a, u32 b) { return a * b; });
  table.scalar("s_mul_u64", [](u64 a, u64 b) { return a * b; });
  table.scalar("s_mul_hi_u32", [](u32 a, u32 b) { return high_half(u64{a} * b); });
  table.scalar("s_ff1_i32_b32 s_ctz_i32_b32", [](u32 a) { return a ? __builtin_ctz(a) : -1; });
  table.scalar("s_brev_b32", [](u32 a) { return reversed_bits(a); });
  table.scalar_tested("s_bcnt1_i32_b32", [](u32 a) { return __builtin_popcount(a); });
  table.scalar_tested("s_ashr_i32", [](i32 a, u32 count) { return a >> shift_of<i32>(count); });

  // Integer division starts from a reciprocal.
  table.scalar("s_mul_f32", [](float a, float b) { return a * b; });
  table.scalar("s_cvt_f32_u32", [](u32 a) { return static_cast<float>(a); });
  table.scalar("s_cvt_u32_f32", [](float a) { return saturated(a); });
}

}  // namespace emulator::isa
