// Making queues from descriptions, and describing a queue. Only AMD's development source does either.
#include <array>

#include "queue.hpp"
#include "report.hpp"

namespace emulator {
namespace {

// hsa_amd_queue_create_desc_t, with the parameters of a compute queue.
struct QueueDescription {
  static constexpr u16 kVersion = 1, kRingInDeviceMemory = 1;
  static constexpr u32 kHighPriority = 2, kCooperative = 2, kMaskWordBits = 32;
  enum Engine : u8 { kCompute, kDma, kAi };

  u16 version, flags;
  u8 engine;
  std::array<u8, 3> header_reserved;
  u32 ring_bytes, priority;
  void *on_error, *data;
  Queue* queue;
  const u32* unit_mask;
  u32 type, private_bytes, unit_mask_bits;
  std::array<u32, 3> compute_reserved;
  u32 traffic_class;
  std::array<u8, 20> reserved;
};
static_assert(sizeof(QueueDescription) == 96);

enum class QueueInfo : u32 {
  agent = 0,
  dispatch_metadata_major = 4,
  dispatch_metadata_minor,
  barrier_metadata_major,
  barrier_metadata_minor,
  metadata_ring,
  properties,
  has_faulted,
  engine = 13,
};

Status check_any_engine(const QueueDescription& wanted) {
  if (wanted.version == 0) return Status::invalid_argument;
  if (wanted.version != wanted.kVersion) not_modelled("hsa_amd_queue_create, version %u", wanted.version);
  if (!is_power_of_two(wanted.ring_bytes) || wanted.priority > wanted.kHighPriority || wanted.traffic_class ||
      !is_zero(wanted.header_reserved) || !is_zero(wanted.reserved)) {
    return Status::invalid_argument;
  }
  switch (wanted.engine) {
    case QueueDescription::kCompute: return Status::success;
    case QueueDescription::kAi: return Status::invalid_queue_creation;
    case QueueDescription::kDma: not_modelled("hsa_amd_queue_create, for a copy engine");
    default: return Status::invalid_argument;
  }
}

// The priority and the mask of compute units change only speed. So does the ring's place, if the CPU reaches
// it.
Status create_described(Agent gpu, QueueDescription& wanted) {
  wanted.queue = nullptr;
  if (Status status = check_any_engine(wanted); status != Status::success) return status;
  if (!is_zero(wanted.compute_reserved) || wanted.ring_bytes < sizeof(Packet) ||
      wanted.type > wanted.kCooperative) {
    return Status::invalid_argument;
  }
  if (wanted.type == wanted.kCooperative) not_modelled("hsa_amd_queue_create, for a cooperative queue");
  if (wanted.flags & ~wanted.kRingInDeviceMemory)
    not_modelled("hsa_amd_queue_create, flags %#x", wanted.flags);
  if (wanted.flags && !machine().large_bar) return Status::invalid_queue_creation;
  if (!wanted.unit_mask != !wanted.unit_mask_bits || wanted.unit_mask_bits % wanted.kMaskWordBits != 0) {
    return Status::invalid_argument;
  }
  return Queue::create(gpu, wanted.ring_bytes / u32{sizeof(Packet)}, wanted.type, &wanted.queue);
}

}  // namespace

// Makes every queue that it can, and returns the first error.
EXPORT Status hsa_amd_queue_create(Agent gpu, QueueDescription* descriptions, u32 count) {
  if (!descriptions || count == 0) return Status::invalid_argument;
  if (!gpu.exists()) return Status::invalid_agent;
  Status first_error = Status::success;
  for (u32 i = 0; i < count; ++i) {
    const Status status = create_described(gpu, descriptions[i]);
    if (first_error == Status::success) first_error = status;
  }
  return first_error;
}

// The doorbell's address is left out: the agent would not notice a store to it.
EXPORT Status hsa_amd_queue_get_info(const Queue* queue, QueueInfo attribute, void* out) {
  constexpr u8 kNoMetadata = 0xFF;
  if (!queue) return Status::invalid_queue;
  if (!out) return Status::invalid_argument;
  switch (attribute) {
    case QueueInfo::agent: return answer(out, queue->gpu);
    case QueueInfo::dispatch_metadata_major:
    case QueueInfo::dispatch_metadata_minor:
    case QueueInfo::barrier_metadata_major:
    case QueueInfo::barrier_metadata_minor: return answer(out, kNoMetadata);
    case QueueInfo::metadata_ring:
    case QueueInfo::properties: return answer<u64>(out, 0);
    case QueueInfo::has_faulted: return answer<bool>(out, false);  // a fault ends the process
    case QueueInfo::engine: return answer<u32>(out, QueueDescription::kCompute);
  }
  not_modelled("hsa_amd_queue_get_info, attribute %#x", static_cast<u32>(attribute));
}

}  // namespace emulator
