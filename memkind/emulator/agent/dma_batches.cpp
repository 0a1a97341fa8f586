// Several transfers in one call. Only AMD's development source makes it.
// An operation counts as one transfer, however many entries it has.
#include <algorithm>
#include <array>

#include "dma.hpp"
#include "report.hpp"

namespace emulator {
namespace {

// hsa_amd_memory_copy_op_t. With entries, some fields are the addresses of lists.
struct CopyOperation {
  static constexpr u16 kVersion = 1;
  enum Type : u16 { kLinear, kBroadcast };

  u16 version, type, entries, traffic_class;
  Signal* completion;
  Address source;
  Agent source_agent, destination_agent;
  Address destination;
  u64 size, second_size;
  std::array<u64, 4> wait_for_value;
  std::array<u64, 3> write_value;
  u64 reserved;
};
static_assert(sizeof(CopyOperation) == 128);

struct Transfer {
  Agent copier;
  Signal* completion;
  std::vector<Box> boxes;
};

template <class T>
T list_item(Address list, size_t index) {
  return load<T>(to_pointer(list + index * sizeof(T)));
}

void stop_unless_modelled(const CopyOperation& operation) {
  constexpr const char* kCall = "hsa_amd_memory_async_batch_copy";
  if (operation.version != CopyOperation::kVersion) not_modelled("%s, version %u", kCall, operation.version);
  if (operation.type > CopyOperation::kBroadcast)
    not_modelled("%s, operation type %u", kCall, operation.type);
  if (operation.traffic_class) not_modelled("%s, with a traffic class", kCall);
  if (!is_zero(operation.wait_for_value)) not_modelled("%s, with a wait for a value", kCall);
  if (!is_zero(operation.write_value)) not_modelled("%s, with a value to write", kCall);
}

Status read_single(const CopyOperation& operation, Transfer& transfer) {
  if (!operation.destination_agent.exists()) return Status::invalid_agent;
  if (operation.size == 0) return Status::success;  // ROCr drops it, and never signals it
  transfer.copier = copier_between(operation.destination_agent, operation.source_agent);
  transfer.boxes = {Box::linear(operation.destination, operation.source, operation.size)};
  return transfer.copier.is_gpu() ? Status::success : Status::invalid_agent;
}

// A broadcast has one source and one size. Otherwise each entry has its own.
Status read_entries(const CopyOperation& operation, Transfer& transfer) {
  const bool broadcasts = operation.type == CopyOperation::kBroadcast;
  const Address agents = operation.destination_agent.handle;
  if (operation.entries == 0 || !agents || (!broadcasts && !operation.size)) return Status::invalid_argument;
  for (size_t i = 0; i < operation.entries; ++i) {
    const Address destination = list_item<Address>(operation.destination, i);
    const Address source = broadcasts ? operation.source : list_item<Address>(operation.source, i);
    const u64 size = broadcasts ? operation.size : list_item<u64>(operation.size, i);
    const Agent agent = list_item<Agent>(agents, i);
    if (!destination || !source) return Status::invalid_argument;
    const Agent copier = broadcasts ? operation.source_agent : copier_between(agent, operation.source_agent);
    if (!agent.exists() || !copier.is_gpu()) return Status::invalid_agent;
    if (size == 0 && !broadcasts) return Status::invalid_argument;
    if (i == 0) transfer.copier = copier;  // even for entries that go to other GPUs
    transfer.boxes.push_back(Box::linear(destination, source, size));
  }
  return Status::success;
}

Status read_operation(const CopyOperation& operation, Transfer& transfer) {
  if (operation.version == 0) return Status::invalid_argument;
  stop_unless_modelled(operation);
  if (!operation.completion || !operation.source) return Status::invalid_argument;
  if (!operation.source_agent.exists()) return Status::invalid_agent;
  if (!operation.destination || operation.second_size || operation.reserved) return Status::invalid_argument;
  transfer.completion = operation.completion;
  const bool is_single = operation.type == CopyOperation::kLinear && operation.entries == 0;
  return is_single ? read_single(operation, transfer) : read_entries(operation, transfer);
}

}  // namespace

// As in ROCr, an invalid operation stops the whole batch, and a refused one only those after it.
EXPORT Status hsa_amd_memory_async_batch_copy(const CopyOperation* operations, u32 count,
                                              u32 dependency_count, Signal* const* dependencies) {
  if (!operations || count == 0 || !dependencies != !dependency_count) return Status::invalid_argument;
  if (std::count(dependencies, dependencies + dependency_count, nullptr)) return Status::invalid_argument;
  std::vector<Transfer> transfers(count);
  for (u32 i = 0; i < count; ++i) {
    if (Status status = read_operation(operations[i], transfers[i]); status != Status::success) return status;
  }
  Lock lock;
  for (Transfer& transfer : transfers) {
    if (transfer.boxes.empty()) continue;
    Work work = Work::after(dependencies, dependency_count, transfer.completion);
    const Status status = submit_transfer(transfer.copier, std::move(work), std::move(transfer.boxes));
    if (status != Status::success) return status;
  }
  return Status::success;
}

}  // namespace emulator
