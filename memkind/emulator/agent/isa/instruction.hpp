// One decoded instruction of an AMD GPU.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "../hsa.hpp"

namespace emulator::isa {

// Places in the scalar register file. The named registers follow the numbered ones.
enum : u32 { kVcc = 106, kTrapTemporaries = 108, kM0 = 124, kExec = 126, kScalarRegisters = 128 };
constexpr u32 kVectorRegisters = 256;
constexpr u32 kWordBytes = 4;

struct Operand {
  enum Kind { kAbsent, kConstant, kScalar, kVector };  // `null` and `off` are absent, and read as zero

  static Operand scalar(u32 first) { return {kScalar, first, 0, {}}; }

  Kind kind;
  u32 index;    // of its first register
  u32 narrow;   // a constant as 32 bits
  u32 wide[2];  // and as 64, which differ for a floating-point one
};

struct Wave;
struct Instruction;
using Semantics = std::function<void(Wave&, const Instruction&)>;

struct Instruction {
  const Operand& operator[](size_t place) const { return operands.at(place); }

  std::string text;
  u32 words = 1;
  const Semantics* run = nullptr;  // null if it is not modelled, which matters only if it is reached
  std::vector<Operand> operands;   // in the order of the text, destinations first
  i64 offset = 0;
  bool high_half[2] = {};             // `op_sel`, for each source
  std::unique_ptr<Instruction> twin;  // the second half of a dual instruction
};

// `text` is a line from LLVM's disassembler.
Instruction parse(std::string_view text);

}  // namespace emulator::isa
