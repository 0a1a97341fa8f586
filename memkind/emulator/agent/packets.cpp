#include "packets.hpp"

#include "blit_kernels.hpp"
#include "isa/execution.hpp"
#include "ledger.hpp"
#include "report.hpp"

namespace emulator {
namespace {

constexpr u8 kBarrierValueFormat = 2;

struct BarrierAndPacket {
  u64 header;
  Signal* dependencies[5];
};

struct BarrierValuePacket {
  u64 header;
  Signal* signal;
  i64 operand, mask;
  Comparison comparison;
};

Work dispatch(const DispatchPacket& packet, Agent gpu) {
  const Kernel& kernel = *packet.kernel;
  const KernelModel model = machine().interpret ? nullptr : model_of(kernel);
  if (!model && !kernel.program) kernel.program = std::make_shared<isa::Program>(kernel, gpu);
  const auto execution = model ? nullptr : std::make_shared<isa::Execution>(kernel.program, gpu, packet);
  ++ledger().of(gpu).kernels;
  Work work = Work::after(nullptr, 0, packet.completion);
  work.run = [=] {
    trace("GPU %u: kernel %s%s", gpu.gpu(), kernel.name.c_str(), model ? "" : ", interpreted");
    if (execution) return execution->resume();
    Dispatch call(gpu, kernel, packet.arguments, packet.grid);
    return model(call);
  };
  return work;
}

Work barrier_on_value(const BarrierValuePacket& packet, Signal* completion) {
  Work work = Work::after(nullptr, 0, completion);
  if (!packet.signal) return work;
  const Condition condition{packet.signal->self, packet.comparison, packet.operand, packet.mask};
  if (packet.signal->exposed) {
    work.run = [condition] { return condition.holds(); };
  } else {
    work.dependencies.push_back(condition);
  }
  return work;
}

}  // namespace

Work decode(const Packet& packet, Agent gpu) {
  if (packet.type == Packet::kKernelDispatch) return dispatch(load<DispatchPacket>(&packet), gpu);
  if (packet.type == Packet::kBarrierAnd) {
    const auto barrier = load<BarrierAndPacket>(&packet);
    return Work::after(barrier.dependencies, std::size(barrier.dependencies), packet.completion);
  }
  if (packet.type == Packet::kVendor && packet.vendor_format == kBarrierValueFormat) {
    return barrier_on_value(load<BarrierValuePacket>(&packet), packet.completion);
  }
  not_modelled("queue packet of type %u, format %u", packet.type, packet.vendor_format);
}

}  // namespace emulator
