// The rest of the HSA calls that the known releases and AMD's development source import.
//
// Of the calls that only the development source makes, the agent models those that a copy can reach. No
// release has exercised those models: they follow AMD's headers and source, and the tests call them directly.
#include "report.hpp"

namespace emulator {

// Settings for caches, priorities, logs and profilers, none of which the agent has.
#define HAS_NO_EFFECT(name) \
  EXPORT Status name() { return Status::success; }

HAS_NO_EFFECT(hsa_amd_agent_set_async_scratch_limit)
HAS_NO_EFFECT(hsa_amd_coherency_set_type)
HAS_NO_EFFECT(hsa_amd_enable_logging)
HAS_NO_EFFECT(hsa_amd_profiling_async_copy_enable)
HAS_NO_EFFECT(hsa_amd_profiling_set_profiler_enabled)
HAS_NO_EFFECT(hsa_amd_queue_cu_set_mask)
HAS_NO_EFFECT(hsa_amd_queue_set_priority)
HAS_NO_EFFECT(hsa_amd_register_system_event_handler)
HAS_NO_EFFECT(hsa_executable_agent_global_variable_define)
HAS_NO_EFFECT(hsa_executable_freeze)

// Also called by the stand-ins that stand_ins.py makes for a newer release's imports.
EXPORT void memkind_agent_stop(const char* call) { not_modelled("the HSA call %s", call); }

#define NOT_MODELLED(name) \
  EXPORT void name() { memkind_agent_stop(#name); }

NOT_MODELLED(hsa_amd_ais_file_read)
NOT_MODELLED(hsa_amd_ais_file_write)
NOT_MODELLED(hsa_amd_image_create)
NOT_MODELLED(hsa_amd_image_create_v2)
NOT_MODELLED(hsa_amd_ipc_signal_attach)
NOT_MODELLED(hsa_amd_ipc_signal_create)
NOT_MODELLED(hsa_amd_portable_close_dmabuf)
NOT_MODELLED(hsa_amd_portable_export_dmabuf)
NOT_MODELLED(hsa_amd_portable_export_dmabuf_v2)
NOT_MODELLED(hsa_amd_svm_discard_batch_async)
NOT_MODELLED(hsa_amd_vmem_export_fabric_handle)
NOT_MODELLED(hsa_amd_vmem_export_shareable_handle)
NOT_MODELLED(hsa_amd_vmem_import_fabric_handle)
NOT_MODELLED(hsa_amd_vmem_import_shareable_handle)
NOT_MODELLED(hsa_executable_get_info)
NOT_MODELLED(hsa_ext_image_create)
NOT_MODELLED(hsa_ext_image_create_v2)
NOT_MODELLED(hsa_ext_image_create_with_layout)
NOT_MODELLED(hsa_ext_image_data_get_info)
NOT_MODELLED(hsa_ext_image_data_get_info_v2)
NOT_MODELLED(hsa_ext_image_destroy)
NOT_MODELLED(hsa_ext_image_destroy_v2)
NOT_MODELLED(hsa_ext_image_export)
NOT_MODELLED(hsa_ext_image_import)
NOT_MODELLED(hsa_ext_image_mipmap_array_get_level)
NOT_MODELLED(hsa_ext_sampler_create)
NOT_MODELLED(hsa_ext_sampler_create_v2)
NOT_MODELLED(hsa_ext_sampler_destroy)

}  // namespace emulator
