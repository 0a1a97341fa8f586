// Loading code objects. A symbol's handle is the address of its Symbol, a kernel object that of its Kernel.
#include <list>

#include "address_space.hpp"
#include "code_object.hpp"
#include "lock.hpp"
#include "machine.hpp"
#include "report.hpp"

namespace emulator {
namespace {

using CodeObjectReader = std::string_view;

struct Symbol {
  Kernel kernel;        // of a variable, only the symbol's name
  Address address = 0;  // of a variable
  u64 size = 0;
};

struct Executable {
  Agent gpu;
  std::string image;
  std::list<Symbol> symbols;
};

enum class SymbolInfo : u32 {
  type = 0,
  name_length = 1,
  name = 2,
  variable_size = 9,
  is_constant_variable = 10,
  dynamic_call_stack = 15,
  variable_address = 21,
  kernel_object = 22,
};

constexpr u32 kVariableSymbol = 0, kKernelSymbol = 1;

// A variable gets its memory when it is first looked up. No kernel that the emulator can run reaches it.
Status add_variable(Executable* executable, const char* name, const Symbol** out) {
  const Export stored = symbol_in(executable->image, name);
  if (!stored.size) not_modelled("the device symbol %s, which is no kernel or variable", name);
  Symbol variable{{name, name, {}, {}, {}, {}}, 0, stored.size};
  const Pool pool = Pool::of(executable->gpu, Pool::kCoarseGrained);
  const Region* region = address_space().allocate(Region::kAllocated, pool, stored.size, &variable.address);
  if (!region) return Status::out_of_resources;
  stored.bytes.copy(to_pointer(region->bytes), stored.size);
  return answer(out, &executable->symbols.emplace_back(std::move(variable)));
}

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
  Lock lock;
  for (const Symbol& symbol : executable->symbols) address_space().free(Region::kAllocated, symbol.address);
  delete executable;
  return Status::success;
}

EXPORT Status hsa_executable_load_agent_code_object(Executable* executable, Agent gpu,
                                                    const CodeObjectReader* reader, const char* /*options*/,
                                                    void* /*loaded*/) {
  executable->gpu = gpu, executable->image = *reader;
  for (Kernel& kernel : kernels_in(*reader)) executable->symbols.push_back({std::move(kernel)});
  return Status::success;
}

EXPORT Status hsa_executable_get_symbol_by_name(Executable* executable, const char* name, const Agent*,
                                                const Symbol** out) {
  Lock lock;
  for (const Symbol& symbol : executable->symbols) {
    if (symbol.kernel.symbol == name) return answer(out, &symbol);
  }
  return add_variable(executable, name, out);
}

EXPORT Status hsa_executable_iterate_symbols(const Executable* executable,
                                             Status (*visit)(const Executable*, const Symbol*, void*),
                                             void* data) {
  for (const Symbol& symbol : executable->symbols) {
    if (Status status = visit(executable, &symbol, data); status != Status::success) return status;
  }
  return Status::success;
}

EXPORT Status hsa_executable_symbol_get_info(const Symbol* symbol, SymbolInfo attribute, void* out) {
  const Kernel* kernel = &symbol->kernel;
  switch (attribute) {
    case SymbolInfo::type: return answer<u32>(out, symbol->size ? kVariableSymbol : kKernelSymbol);
    case SymbolInfo::variable_size: return answer<u32>(out, static_cast<u32>(symbol->size));
    case SymbolInfo::variable_address: return answer(out, symbol->address);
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
