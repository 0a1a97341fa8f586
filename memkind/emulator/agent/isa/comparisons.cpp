// Each relation, for each type, in its scalar and vector forms.
#include "table.hpp"

namespace emulator::isa {
namespace {

// The mask goes to a first operand if there is one. Inactive lanes give 0.
template <class T>
void compare_lanes(Wave& wave, const Instruction& it, bool (*holds)(T, T), bool sets_active_lanes) {
  const size_t first = it.operands.size() - 2;
  const Source<T> left = wave.source<T>(it[first]), right = wave.source<T>(it[first + 1]);
  u64 bits = 0;
  wave.for_active_lanes([&](u32 lane) { bits |= u64{holds(left[lane], right[lane])} << lane; });
  if (first) wave.set_mask(it[0], bits);
  if (sets_active_lanes) wave.set_active(bits);
}

template <class T>
void add_relations(Table& table, const std::string& type) {
  const struct {
    const char *scalar_name, *vector_name;
    bool (*holds)(T, T);
  } relations[] = {
      {"eq_", "eq_", [](T a, T b) { return a == b; }}, {"lg_", "ne_", [](T a, T b) { return a != b; }},
      {"lt_", "lt_", [](T a, T b) { return a < b; }},  {"le_", "le_", [](T a, T b) { return a <= b; }},
      {"gt_", "gt_", [](T a, T b) { return a > b; }},  {"ge_", "ge_", [](T a, T b) { return a >= b; }},
  };
  for (const auto& relation : relations) {
    const auto holds = relation.holds;
    const std::string scalar = relation.scalar_name + type, vector = relation.vector_name + type;
    table.add("v_cmp_" + vector,
              [=](Wave& wave, const Instruction& it) { compare_lanes(wave, it, holds, false); });
    table.add("v_cmpx_" + vector,
              [=](Wave& wave, const Instruction& it) { compare_lanes(wave, it, holds, true); });
    if constexpr (std::is_integral_v<T>) {
      table.add("s_cmp_" + scalar, [=](Wave& wave, const Instruction& it) {
        wave.condition = holds(wave.get<T>(it[0]), wave.get<T>(it[1]));
      });
      table.add("s_cmpk_" + scalar, [=](Wave& wave, const Instruction& it) {
        using Short = std::conditional_t<std::is_signed_v<T>, i16, u16>;
        wave.condition = holds(wave.get<T>(it[0]), wave.get<Short>(it[1]));
      });
    }
  }
}

}  // namespace

void add_comparisons(Table& table) {
  add_relations<u32>(table, "u32");
  add_relations<i32>(table, "i32");
  add_relations<u64>(table, "u64");
  add_relations<i64>(table, "i64");
  add_relations<float>(table, "f32");
}

}  // namespace emulator::isa
