// Starting HSA, and what it says of the system as a whole.
#include "handlers.hpp"
#include "machine.hpp"
#include "report.hpp"
#include "signal.hpp"

namespace emulator {
namespace {

enum class SystemInfo : u32 {
  version_major = 0,
  version_minor = 1,
  timestamp = 2,
  timestamp_frequency = 3,
  longest_signal_wait = 4,
  svm_supported = 0x201,
  svm_accessible_by_default = 0x202,
  mwaitx_enabled = 0x203,
  dmabuf_supported = 0x204,
  virtual_memory_supported = 0x205,
  xnack_enabled = 0x206,
  extension_version_major = 0x207,
  extension_version_minor = 0x208,
  fabric_handles_supported = 0x209,
  host_dmabuf_supported = 0x20A,
};

std::atomic<int> initialisations{0};

}  // namespace

EXPORT Status hsa_init() {
  machine();  // the environment counts as it is now
  Lock lock;
  handlers().start();  // as ROCr does, so an initialised process never has only one thread
  ++initialisations;
  return Status::success;
}

EXPORT Status hsa_shut_down() {
  if (initialisations == 0) return Status::not_initialized;
  --initialisations;
  return Status::success;
}

EXPORT Status hsa_system_get_info(SystemInfo attribute, void* out) {
  if (initialisations == 0) return Status::not_initialized;
  if (!out) return Status::invalid_argument;
  switch (attribute) {
    case SystemInfo::version_major:
    case SystemInfo::version_minor:
    case SystemInfo::extension_version_major:
    case SystemInfo::extension_version_minor: return answer<u16>(out, 1);
    case SystemInfo::timestamp: return answer<u64>(out, nanoseconds_now());
    case SystemInfo::timestamp_frequency: return answer<u64>(out, std::nano::den);
    case SystemInfo::longest_signal_wait: return answer<u64>(out, UINT64_MAX);
    case SystemInfo::svm_supported: return answer<bool>(out, machine().hmm);
    case SystemInfo::svm_accessible_by_default: return answer<bool>(out, machine().hmm && machine().xnack);
    case SystemInfo::xnack_enabled: return answer<bool>(out, machine().xnack);
    case SystemInfo::virtual_memory_supported: return answer<bool>(out, true);
    case SystemInfo::mwaitx_enabled:
    case SystemInfo::fabric_handles_supported:
    case SystemInfo::host_dmabuf_supported:
    case SystemInfo::dmabuf_supported: return answer<bool>(out, false);
  }
  not_modelled("hsa_system_get_info, attribute %#x", static_cast<u32>(attribute));
}

EXPORT Status hsa_iterate_agents(Status (*visit)(Agent, void*), void* data) {
  if (initialisations == 0) return Status::not_initialized;
  Status status = visit(Agent::cpu(), data);
  for (unsigned gpu : machine().visible_gpus) {
    if (status == Status::success) status = visit(Agent::of_gpu(gpu), data);
  }
  return status;
}

EXPORT Status hsa_status_string(Status status, const char** out) {
  switch (status) {
    case Status::success: return answer(out, +"HSA_STATUS_SUCCESS");
    case Status::error: return answer(out, +"HSA_STATUS_ERROR");
    case Status::invalid_argument: return answer(out, +"HSA_STATUS_ERROR_INVALID_ARGUMENT");
    case Status::invalid_queue_creation: return answer(out, +"HSA_STATUS_ERROR_INVALID_QUEUE_CREATION");
    case Status::invalid_allocation: return answer(out, +"HSA_STATUS_ERROR_INVALID_ALLOCATION");
    case Status::invalid_agent: return answer(out, +"HSA_STATUS_ERROR_INVALID_AGENT");
    case Status::invalid_region: return answer(out, +"HSA_STATUS_ERROR_INVALID_REGION");
    case Status::invalid_signal: return answer(out, +"HSA_STATUS_ERROR_INVALID_SIGNAL");
    case Status::invalid_queue: return answer(out, +"HSA_STATUS_ERROR_INVALID_QUEUE");
    case Status::out_of_resources: return answer(out, +"HSA_STATUS_ERROR_OUT_OF_RESOURCES");
    case Status::resource_free: return answer(out, +"HSA_STATUS_ERROR_RESOURCE_FREE");
    case Status::not_initialized: return answer(out, +"HSA_STATUS_ERROR_NOT_INITIALIZED");
  }
  return Status::invalid_argument;
}

// No extension has a function table here, and HIP does without.
EXPORT Status hsa_system_get_major_extension_table() { return Status::error; }
EXPORT Status hsa_system_extension_supported(u16, u16, u16, bool* out) { return answer<bool>(out, false); }
EXPORT Status hsa_agent_extension_supported(u16, Agent, u16, u16, bool* out) {
  return answer<bool>(out, false);
}

}  // namespace emulator
