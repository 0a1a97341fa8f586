#include "program.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "../report.hpp"

namespace emulator::isa {
namespace {

constexpr int kOldestComgr = 2, kNewestComgr = 9;
constexpr u32 kWidestOperand = 4;

class Disassembler {
 public:
  Disassembler(std::string_view code, Agent gpu) : code_(code) {
    for (int major = kOldestComgr; major <= kNewestComgr && !library_; ++major)
      library_ = dlopen(("libamd_comgr.so." + std::to_string(major)).c_str(), RTLD_NOW | RTLD_NOLOAD);
    if (!library_) not_modelled("a kernel in a process that has not loaded comgr");
    const std::string isa = "amdgcn-amd-amdhsa--" + gpu.architecture();
    if (call("amd_comgr_create_disassembly_info", isa.c_str(), &read, &print, &annotate, &handle_))
      not_modelled("machine code for %s", isa.c_str());
  }
  Disassembler(const Disassembler&) = delete;
  ~Disassembler() { call("amd_comgr_destroy_disassembly_info", handle_); }

  Instruction at(u64 offset) {
    u64 size = 0;
    if (call("amd_comgr_disassemble_instruction", handle_, offset, this, &size))
      return parse("(undecodable)");
    Instruction instruction = parse(text_);
    instruction.words = static_cast<u32>(size / kWordBytes);
    return instruction;
  }

 private:
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) {
    return reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name))(arguments...);
  }

  static u64 read(u64 from, char* to, u64 size, Disassembler* self) {
    return from < self->code_.size() ? self->code_.copy(to, size, from) : 0;
  }
  static void print(const char* text, Disassembler* self) { self->text_ = text; }
  static void annotate(u64 /*address*/, Disassembler*) {}

  std::string_view code_;
  std::string text_;
  void* library_ = nullptr;
  u64 handle_ = 0;
};

u32 vector_registers_of(const Instruction& instruction) {
  u32 count = instruction.twin ? vector_registers_of(*instruction.twin) : 0;
  for (const Operand& operand : instruction.operands) {
    if (operand.kind == Operand::kVector) count = std::max(count, operand.index + kWidestOperand);
  }
  return std::min(count, kVectorRegisters);
}

}  // namespace

Program::Program(const Kernel& kernel, Agent gpu) : name(kernel.name) {
  const std::string_view bytes = symbol_in(*kernel.image, kernel.name).bytes;
  const std::string_view descriptor_bytes = symbol_in(*kernel.image, kernel.symbol).bytes;
  if (bytes.empty() || descriptor_bytes.size() < sizeof descriptor)
    not_modelled("the kernel %s, whose code is not in its code object's symbols", name.c_str());
  descriptor = load<Descriptor>(descriptor_bytes.data());
  if (descriptor.scratch_bytes) not_modelled("the kernel %s, which uses scratch memory", name.c_str());
  Disassembler disassembler(bytes, gpu);
  code.resize(bytes.size() / kWordBytes);
  for (size_t word = 0; word < code.size(); word += code[word].words) {
    code[word] = disassembler.at(word * kWordBytes);
    vector_registers = std::max(vector_registers, vector_registers_of(code[word]));
  }
}

}  // namespace emulator::isa
