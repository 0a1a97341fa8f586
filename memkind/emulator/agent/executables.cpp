// Loading code objects. A symbol's handle and its kernel object are both the address of its Kernel.
#include <list>

#include "code_object.hpp"
#include "machine.hpp"
#include "report.hpp"

namespace emulator {
namespace {

using CodeObjectReader = std::string_view;

struct Executable {
  std::list<Kernel> kernels;
};

enum class SymbolInfo : u32 {
  type = 0,
  name_length = 1,
  name = 2,
  is_constant_variable = 10,
  dynamic_call_stack = 15,
  kernel_object = 22,
};

constexpr u32 kKernelSymbol = 1;

}  // namespace

EXPORT Status hsa_code_object_reader_create_from_memory(const char* image, u64 size, CodeObjectReader** out) {
  if (!image || size == 0 || !out) return Status::invalid_argument;
  *out = new CodeObjectReader(image, size);
  return Status::success;
}

EXPORT Status hsa_code_object_reader_destroy(CodeObjectReader* reader) {
  delete reader;
  return Status::success;
}

EXPORT Status hsa_executable_create_alt(u32 /*profile*/, u32 /*rounding*/, const char* /*options*/,
                                        Executable** out) {
  *out = new Executable;
  return Status::success;
}

EXPORT Status hsa_executable_destroy(Executable* executable) {
  delete executable;
  return Status::success;
}

EXPORT Status hsa_executable_load_agent_code_object(Executable* executable, Agent,
                                                    const CodeObjectReader* reader, const char* /*options*/,
                                                    void* /*loaded*/) {
  for (Kernel& kernel : kernels_in(*reader)) executable->kernels.push_back(std::move(kernel));
  return Status::success;
}

EXPORT Status hsa_executable_get_symbol_by_name(const Executable* executable, const char* name, const Agent*,
                                                const Kernel** out) {
  for (const Kernel& kernel : executable->kernels) {
    if (kernel.symbol == name) return answer(out, &kernel);
  }
  not_modelled("the device symbol %s, which is no kernel", name);
}

EXPORT Status hsa_executable_iterate_symbols(const Executable* executable,
                                             Status (*visit)(const Executable*, const Kernel*, void*),
                                             void* data) {
  for (const Kernel& kernel : executable->kernels) {
    if (Status status = visit(executable, &kernel, data); status != Status::success) return status;
  }
  return Status::success;
}

EXPORT Status hsa_executable_symbol_get_info(const Kernel* kernel, SymbolInfo attribute, void* out) {
  switch (attribute) {
    case SymbolInfo::type: return answer<u32>(out, kKernelSymbol);
    case SymbolInfo::name_length: return answer<u32>(out, static_cast<u32>(kernel->symbol.size()));
    case SymbolInfo::name:
      kernel->symbol.copy(static_cast<char*>(out), kernel->symbol.size());
      return Status::success;
    case SymbolInfo::is_constant_variable:
    case SymbolInfo::dynamic_call_stack: return answer<bool>(out, false);
    case SymbolInfo::kernel_object: return answer(out, kernel);
  }
  not_modelled("hsa_executable_symbol_get_info, attribute %#x", static_cast<u32>(attribute));
}

}  // namespace emulator
