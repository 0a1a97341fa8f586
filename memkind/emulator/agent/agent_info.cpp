// What the CPU and each GPU say about themselves. Figures that decide nothing are those of an MI210.
#include <array>

#include "ledger.hpp"
#include "lock.hpp"
#include "queue.hpp"
#include "report.hpp"

namespace emulator {
namespace {

enum class AgentInfo : u32 {
  name = 0,
  vendor_name = 1,
  feature = 2,
  profile = 4,
  wavefront_size = 6,
  largest_workgroup_dimensions = 7,
  largest_workgroup = 8,
  largest_grid_dimensions = 9,
  largest_grid = 10,
  smallest_queue = 13,
  largest_queue = 14,
  node = 16,
  device_type = 17,
  cache_sizes = 18,
  isa = 19,
  extensions = 20,
  version_major = 21,
  version_minor = 22,
  image_1d = 0x3000,
  image_1d_array,
  image_1d_buffer,
  image_2d,
  image_2d_array,
  image_2d_depth,
  image_2d_array_depth,
  image_3d,
  image_array_layers,
  read_only_images,
  writable_images,
  samplers,
  chip_id = 0xA000,
  cache_line_size,
  compute_units,
  clock_frequency,
  driver_node,
  watch_points,
  pci_location,
  memory_width,
  memory_frequency,
  product_name,
  waves_per_compute_unit,
  simds_per_compute_unit,
  shader_engines,
  shader_arrays_per_engine,
  flush_registers,
  pci_domain,
  cooperative_queues,
  uuid,
  asic_revision,
  svm_direct_host_access,
  cooperative_compute_units,
  available_memory,
  timestamp_frequency,
  asic_family = 0xA107,
  microcode_version,
  dma_microcode_version,
  dma_engines,
  xgmi_dma_engines,
  iommu_support = 0xA110,
  compute_dies,
  driver_id,
  nearest_cpu,
  memory_properties,
  packet_extensions,
  largest_scratch_limit,
  current_scratch_limit,
  emulates_pm4 = 0xA119,
  windows_adapter_id,
  has_expert_scheduling,
  component_id,
  largest_cluster = 0xA121,
  prefetch_regions = 0xA123,
  host_dmabuf_supported,
  persisting_cache_bytes,
  largest_persisting_cache,
  stores_need_flush,
};

enum class IsaInfo : u32 { name_length = 0, name = 1 };

constexpr u16 kLargestWorkgroup = 1024;
constexpr u32 kImageLimit = 16384, kCacheBytes = 16384;
constexpr unsigned kPciBusShift = 8, kPartitionsOfACard = 8;
constexpr u8 kImageExtension = 1 << 1;  // before 6.3, hipMallocPitch refuses a GPU that has no images
using ExtensionMask = std::array<u8, 128>;

std::optional<u32> fixed_figure(AgentInfo attribute) {
  switch (attribute) {
    case AgentInfo::largest_workgroup: return kLargestWorkgroup;
    case AgentInfo::largest_grid: return UINT32_MAX;
    case AgentInfo::smallest_queue: return kSmallestQueue;
    case AgentInfo::largest_queue: return kLargestQueue;
    case AgentInfo::image_1d:
    case AgentInfo::image_1d_array:
    case AgentInfo::image_1d_buffer:
    case AgentInfo::image_array_layers: return kImageLimit;
    case AgentInfo::read_only_images: return 128;
    case AgentInfo::writable_images: return 64;
    case AgentInfo::samplers: return 16;
    case AgentInfo::chip_id: return 0x740F;
    case AgentInfo::cache_line_size: return 64;
    case AgentInfo::compute_units:
    case AgentInfo::cooperative_compute_units: return 104;
    case AgentInfo::clock_frequency: return 1700;
    case AgentInfo::watch_points: return 4;
    case AgentInfo::memory_width: return 4096;
    case AgentInfo::memory_frequency: return 1600;
    case AgentInfo::waves_per_compute_unit: return 32;
    case AgentInfo::simds_per_compute_unit: return 4;
    case AgentInfo::shader_engines: return 8;
    case AgentInfo::shader_arrays_per_engine:
    case AgentInfo::compute_dies: return 1;
    case AgentInfo::asic_family: return 141;
    case AgentInfo::microcode_version:
    case AgentInfo::dma_microcode_version: return 64;
    case AgentInfo::dma_engines: return 2;
    case AgentInfo::pci_domain:
    case AgentInfo::asic_revision:
    case AgentInfo::xgmi_dma_engines:
    case AgentInfo::prefetch_regions:
    case AgentInfo::iommu_support: return 0;
    default: return std::nullopt;
  }
}

bool starts_with_any(const std::string& text, std::initializer_list<const char*> prefixes) {
  for (const char* prefix : prefixes) {
    if (text.rfind(prefix, 0) == 0) return true;
  }
  return false;
}

std::string isa_name(Agent gpu) {
  const std::string& architecture = gpu.architecture();
  std::string name = "amdgcn-amd-amdhsa--" + architecture;
  if (starts_with_any(architecture, {"gfx906", "gfx908", "gfx90a", "gfx94", "gfx95"})) name += ":sramecc+";
  if (starts_with_any(architecture, {"gfx9", "gfx101"})) name += machine().xnack ? ":xnack+" : ":xnack-";
  return name;
}

u32 wavefront_size(Agent agent) {
  return agent.is_gpu() && starts_with_any(agent.architecture(), {"gfx1"}) ? 32 : 64;
}

// The kernel driver puts a partition's number in its card's function digit.
u32 pci_location(Agent agent) {
  const unsigned sharers = machine().partitions ? kPartitionsOfACard : 1;
  return agent.is_cpu() ? 0 : (agent.gpu() / sharers + 1) << kPciBusShift | agent.gpu() % sharers;
}

Status answer_text(void* out, const std::string& text) {
  std::memcpy(out, text.c_str(), text.size() + 1);
  return Status::success;
}

u64 available_memory(Agent agent) {
  Lock lock;
  return kPoolBytes - std::min(kPoolBytes, ledger().bytes_in_use(agent));
}

}  // namespace

EXPORT Status hsa_agent_get_info(Agent agent, AgentInfo attribute, void* out) {
  static u32 flush_register;
  if (!agent.exists()) return Status::invalid_agent;
  if (!out) return Status::invalid_argument;
  if (const auto figure = fixed_figure(attribute)) return answer<u32>(out, *figure);
  const auto node = static_cast<u32>(agent.handle - Agent::kCpuHandle);
  switch (attribute) {
    case AgentInfo::name: return answer_text(out, agent.is_gpu() ? agent.architecture() : "Emulated CPU");
    case AgentInfo::product_name:
      return answer_text(out, "Emulated " + (agent.is_gpu() ? agent.architecture() : "CPU"));
    case AgentInfo::vendor_name: return answer_text(out, agent.is_gpu() ? "AMD" : "CPU");
    case AgentInfo::uuid: return answer_text(out, agent.uuid());
    case AgentInfo::feature:
    case AgentInfo::device_type: return answer<u32>(out, agent.is_gpu());
    case AgentInfo::profile: return answer<u32>(out, agent.is_cpu());
    case AgentInfo::node:
    case AgentInfo::driver_node:
    case AgentInfo::driver_id: return answer<u32>(out, node);
    case AgentInfo::pci_location: return answer<u32>(out, pci_location(agent));
    case AgentInfo::isa: return answer(out, agent);
    case AgentInfo::nearest_cpu: return answer(out, Agent::cpu());
    case AgentInfo::wavefront_size: return answer<u32>(out, wavefront_size(agent));
    case AgentInfo::largest_workgroup_dimensions:
      return answer(out, std::array{kLargestWorkgroup, kLargestWorkgroup, kLargestWorkgroup});
    case AgentInfo::largest_grid_dimensions: return answer(out, Dim3{UINT32_MAX, UINT32_MAX, UINT32_MAX});
    case AgentInfo::cache_sizes: return answer(out, std::array{kCacheBytes, kCacheBytes, 0u, 0u});
    case AgentInfo::extensions: return answer(out, ExtensionMask{kImageExtension});
    case AgentInfo::image_2d:
    case AgentInfo::image_2d_array:
    case AgentInfo::image_2d_depth:
    case AgentInfo::image_2d_array_depth: return answer(out, std::array{kImageLimit, kImageLimit});
    case AgentInfo::image_3d: return answer(out, Dim3{kImageLimit, kImageLimit, kImageLimit});
    case AgentInfo::version_major:
    case AgentInfo::version_minor: return answer<u16>(out, 1);
    case AgentInfo::flush_registers: return answer(out, std::array{&flush_register, &flush_register});
    case AgentInfo::component_id: return answer(out, std::array<u64, 2>{node, 0});
    case AgentInfo::largest_cluster: return answer<u64>(out, 1);
    case AgentInfo::stores_need_flush: return answer<bool>(out, true);  // the link to the CPU is PCIe
    case AgentInfo::emulates_pm4:
    case AgentInfo::has_expert_scheduling:
    case AgentInfo::host_dmabuf_supported:
    case AgentInfo::cooperative_queues:
    case AgentInfo::svm_direct_host_access: return answer<bool>(out, false);
    case AgentInfo::available_memory: return answer<u64>(out, available_memory(agent));
    case AgentInfo::timestamp_frequency: return answer<u64>(out, std::nano::den);
    case AgentInfo::windows_adapter_id:
    case AgentInfo::persisting_cache_bytes:
    case AgentInfo::largest_persisting_cache:
    case AgentInfo::memory_properties:
    case AgentInfo::packet_extensions:
    case AgentInfo::largest_scratch_limit:
    case AgentInfo::current_scratch_limit: return answer<u64>(out, 0);
    default: not_modelled("hsa_agent_get_info, attribute %#x", static_cast<u32>(attribute));
  }
}

// A GPU has one instruction set, which shares its handle.
EXPORT Status hsa_agent_iterate_isas(Agent agent, Status (*visit)(Agent, void*), void* data) {
  if (!agent.exists()) return Status::invalid_agent;
  return agent.is_gpu() ? visit(agent, data) : Status::success;
}

EXPORT Status hsa_isa_get_info_alt(Agent isa, IsaInfo attribute, void* out) {
  if (!isa.is_gpu()) return Status::invalid_argument;
  const std::string name = isa_name(isa);
  switch (attribute) {
    case IsaInfo::name_length: return answer<u32>(out, static_cast<u32>(name.size()));
    case IsaInfo::name: name.copy(static_cast<char*>(out), name.size()); return Status::success;
  }
  not_modelled("hsa_isa_get_info_alt, attribute %#x", static_cast<u32>(attribute));
}

}  // namespace emulator
