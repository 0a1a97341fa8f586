#include "queue.hpp"

#include "ledger.hpp"
#include "report.hpp"
#include "scheduler.hpp"

namespace emulator {

void Queue::submit_new_packets() {
  while (submitted < written && submitted < retired + size && ring[submitted % size].is_published()) {
    Work work = decode(ring[submitted++ % size], gpu);
    work.queue = this;
    scheduler().submit(std::move(work));
  }
}

void Queue::retire_packet() {
  if (ring[retired % size].releases_to_system()) trace("GPU %u: caches written back", gpu.gpu());
  ring[retired % size].invalidate();
  ++retired;
}

Status Queue::create(Agent gpu, u32 size, u32 type, Queue** out) {
  constexpr u32 kDispatchesKernels = 1;
  if (!gpu.is_gpu()) return Status::invalid_agent;
  if (!out || !is_power_of_two(size)) return Status::invalid_argument;
  if (size > kLargestQueue) return Status::invalid_queue_creation;
  Lock lock;
  static u64 next_id = 0;
  *out = new Queue{
      type, kDispatchesKernels, new Packet[size], Signal::create(0), size, 0, next_id++, {}, gpu, {0}, {0},
      0};
  (*out)->doorbell->doorbell_of = *out;
  ++ledger().of(gpu).queues;
  return Status::success;
}

EXPORT Status hsa_queue_create(Agent gpu, u32 size, u32 type, void* /*on_error*/, void* /*data*/,
                               u32 /*private_bytes*/, u32 /*group_bytes*/, Queue** out) {
  return Queue::create(gpu, size, type, out);
}

EXPORT Status hsa_queue_destroy(Queue* queue) {
  if (!queue) return Status::invalid_argument;
  Lock lock;
  scheduler().cancel(*queue);
  queue->doorbell->destroy();
  delete[] queue->ring;
  delete queue;
  return Status::success;
}

EXPORT u64 hsa_queue_add_write_index_screlease(Queue* queue, u64 count) {
  return queue->written.fetch_add(count);
}
EXPORT u64 hsa_queue_load_write_index_relaxed(const Queue* queue) { return queue->written; }
EXPORT u64 hsa_queue_load_write_index_scacquire(const Queue* queue) { return queue->written; }

EXPORT u64 hsa_queue_load_read_index_scacquire(const Queue* queue) {
  // The runtime spins on this while the ring is full, which is a wait for the oldest packet.
  if (queue->written - queue->retired >= queue->size - 1) {
    Lock lock;
    scheduler().release_oldest(*queue);
  }
  return queue->retired;
}
EXPORT u64 hsa_queue_load_read_index_relaxed(const Queue* queue) {
  return hsa_queue_load_read_index_scacquire(queue);
}

}  // namespace emulator
