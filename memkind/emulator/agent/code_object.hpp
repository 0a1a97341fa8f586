// The kernels and variables in a code object.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "hsa.hpp"

namespace emulator {

namespace isa {
struct Program;
}

struct Kernel {
  struct Argument {
    u64 offset, size;
  };

  std::string name, symbol;
  std::vector<Argument> arguments;  // those in its source, without the compiler's hidden ones
  std::string signature;            // a letter for each: p(ointer), or i, l, v for 4, 8, more bytes
  std::shared_ptr<const std::string> image;
  mutable std::shared_ptr<const isa::Program> program;  // once it has been interpreted
};

// Empty if `image` is no ELF file with AMDGPU metadata.
std::vector<Kernel> kernels_in(std::string_view image);

struct Export {
  std::string_view bytes;  // none for a variable that starts as zeros
  u64 size;
};

// Empty if there is no symbol of that name.
Export symbol_in(std::string_view image, const std::string& name);

}  // namespace emulator
