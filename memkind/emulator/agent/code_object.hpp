// What a code object's metadata says about its kernels. Their machine code is never read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hsa.hpp"

namespace emulator {

struct Kernel {
  struct Argument {
    u64 offset, size;
  };

  std::string name, symbol;
  std::vector<Argument> arguments;  // those in its source, without the compiler's hidden ones
  std::string signature;            // a letter for each: p(ointer), or i, l, v for 4, 8, more bytes
};

// Empty if `image` is no ELF file with AMDGPU metadata.
std::vector<Kernel> kernels_in(std::string_view image);

}  // namespace emulator
