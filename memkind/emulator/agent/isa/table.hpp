// The table from an instruction's name to what it does.
//
// To add an instruction, add a row to the file of its family. Most rows are a plain function, whose parameter
// types say how each source is read. A row can have several names, since each generation renames some.
#pragma once

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "wave.hpp"

namespace emulator::isa {

using i16 = int16_t;
using i32 = int32_t;

// Splits at any of `separators`, and leaves out empty words.
inline std::vector<std::string> words_of(std::string_view text, std::string_view separators = " ") {
  std::vector<std::string> words;
  for (size_t start = 0, end; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of(separators, start), text.size());
    if (end > start) words.emplace_back(text.substr(start, end - start));
  }
  return words;
}

inline u32 saturated(float a) { return a >= 0x1p32f ? ~0u : a > 0 ? static_cast<u32>(a) : 0u; }

class Table {
 public:
  // `names` are separated by spaces.
  void add(std::string_view names, const Semantics& semantics) {
    for (const std::string& name : words_of(names)) rows_[name] = semantics;
  }

  // destination = function(sources), for the wave as a whole.
  template <class Function>
  void scalar(std::string_view names, Function function) {
    add(names, [=](Wave& wave, const Instruction& it) { wave.set(it[0], bind(function, wave, it)(0)); });
  }

  // The same, and SCC says whether the result is nonzero.
  template <class Function>
  void scalar_tested(std::string_view names, Function function) {
    add(names, [=](Wave& wave, const Instruction& it) {
      const auto result = bind(function, wave, it)(0);
      wave.set(it[0], result);
      wave.condition = result != 0;
    });
  }

  // destination = function(sources), in each active lane.
  template <class Function>
  void vector(std::string_view names, Function function) {
    add(names, [=](Wave& wave, const Instruction& it) {
      const auto result_in = bind(function, wave, it);
      const Operand& destination = it[0];
      wave.for_active_lanes([&](u32 lane) { wave.set_lane(destination, lane, result_in(lane)); });
    });
  }

  const Semantics* find(const std::string& name) const {
    const auto row = rows_.find(name);
    return row == rows_.end() ? nullptr : &row->second;
  }

 private:
  // A function from a lane to the result in that lane. The sources follow the one destination.
  template <class Function>
  static auto bind(const Function& function, const Wave& wave, const Instruction& it) {
    return bind(function, &Function::operator(), wave, it);
  }

  template <class Function, class Result, class... Parameters>
  static auto bind(const Function& function, Result (Function::*)(Parameters...) const, const Wave& wave,
                   const Instruction& it) {
    size_t place = 0;
    return [&function, sources = std::tuple{wave.source<Parameters>(it[++place])...}](u32 lane) {
      return std::apply([&](const auto&... source) { return function(source[lane]...); }, sources);
    };
  }

  std::map<std::string, Semantics> rows_;
};

// Shift counts wrap at the width of what is shifted.
template <class T>
constexpr u32 shift_of(u32 count) {
  return count % (8 * sizeof(T));
}

inline u32 low_bits(u32 value, u32 count) { return count < 32 ? value & ((1u << count) - 1) : value; }

inline u32 reversed_bits(u32 value) {
  u32 result = 0;
  for (u32 bit = 0; bit < 32; ++bit) result = result << 1 | (value >> bit & 1);
  return result;
}

inline u32 high_half(u64 value) { return static_cast<u32>(value >> 32); }

void add_comparisons(Table& table);
void add_control_flow(Table& table);
void add_memory_accesses(Table& table);
void add_scalar_arithmetic(Table& table);
void add_vector_arithmetic(Table& table);

}  // namespace emulator::isa
