// Models of the kernels that HIP itself launches to copy and fill memory.
#pragma once

#include "code_object.hpp"
#include "engine.hpp"

namespace emulator {

// One launch of a kernel. Arguments are taken in the order of its source.
class Dispatch {
 public:
  Dispatch(Agent gpu, const Kernel& kernel, Address arguments, Dim3 grid_size)
      : engine(gpu), grid(grid_size), kernel_(kernel), arguments_(arguments) {}

  // A narrower argument is extended with zeros.
  template <class T = u64>
  T next() {
    const Kernel::Argument& argument = kernel_.arguments[taken_++];
    T value{};
    engine.read(arguments_ + argument.offset, argument.size)
        .copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  Engine engine;
  const Dim3 grid;

 private:
  const Kernel& kernel_;
  Address arguments_;
  size_t taken_ = 0;
};

// Returns false if the kernel is waiting for a value in memory, and must be tried again.
using KernelModel = bool (*)(Dispatch&);

// Null if no model has the kernel's name and signature.
KernelModel model_of(const Kernel& kernel);

}  // namespace emulator
