// A kernel's machine code, decoded.
#pragma once

#include "../code_object.hpp"
#include "../machine.hpp"
#include "instruction.hpp"

namespace emulator::isa {

// The fields of LLVM's "Kernel Descriptor" that say how a wave starts.
struct Descriptor {
  u32 local_bytes, scratch_bytes, other_words[10];
  u32 resources1;
  u32 : 1, user_registers : 5, : 1, group_id_axes : 3, : 1, last_item_id_axis : 2, : 19;
  u32 user_inputs : 7, : 3, is_wave32 : 1, : 5;
  u32 preloaded_words : 7, first_preloaded_word : 9;
  u32 reserved;
};
static_assert(sizeof(Descriptor) == 64);

struct Program {
  // Uses the disassembler of the comgr that HIP has loaded, which knows every GPU that the release does.
  Program(const Kernel& kernel, Agent gpu);

  std::string name;
  Descriptor descriptor;
  std::vector<Instruction> code;  // by word, so that a branch's distance counts places
  u32 vector_registers = 0;       // at least as many as it names
};

}  // namespace emulator::isa
