// Memory that comes from another process or another API.
#include <fcntl.h>
#include <sys/stat.h>

#include "address_space.hpp"
#include "lock.hpp"
#include "report.hpp"

namespace emulator {
namespace {

// It names an open file of the exporter's, which ROCr's own handle does too when it uses dma-buf.
struct SharedHandle {
  Pool pool;
  u64 size, inode;
  int process, file;
};
static_assert(sizeof(SharedHandle) == 32);

bool show_file(const Storage& storage, int file) {
  return mmap(to_pointer(storage.pages->start()), storage.size, PROT_READ | PROT_WRITE,
              MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED;
}

// Only pages that hold something are written, since an allocation may be huge and untouched.
bool move_to_file(Storage& storage) {
  static const char kEmpty[kPageBytes] = {};
  const int file = memfd_create("memkind-shared", MFD_CLOEXEC);
  bool is_right = file >= 0 && ftruncate(file, static_cast<off_t>(page_end(storage.size))) == 0;
  for (u64 offset = 0; is_right && offset < storage.size; offset += kPageBytes) {
    const char* page = to_pointer(storage.pages->start() + offset);
    if (std::memcmp(page, kEmpty, kPageBytes) != 0)
      is_right = pwrite(file, page, kPageBytes, static_cast<off_t>(offset)) == kPageBytes;
  }
  if (is_right && show_file(storage, file)) return storage.file = file, true;
  close(file);
  return false;
}

u64 inode_of(const std::string& path) {
  struct stat status;
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

std::string path_of(int process, int file) {
  return "/proc/" + std::to_string(process) + "/fd/" + std::to_string(file);
}

}  // namespace

EXPORT Status hsa_amd_ipc_memory_create(Address address, u64 size, SharedHandle* out) {
  Lock lock;
  const Region* region = address_space().at(address);
  if (!out || !region || region->origin != Region::kAllocated || region->address != address ||
      (size != region->size && size != page_end(region->size))) {
    return Status::invalid_argument;
  }
  Storage& storage = *region->storage;
  if (storage.file < 0 && !move_to_file(storage)) return Status::out_of_resources;
  const u64 inode = inode_of(path_of(getpid(), storage.file));
  return answer(out, SharedHandle{region->pool, region->size, inode, getpid(), storage.file});
}

// As in ROCr, each call makes a new mapping, and no agents means all GPUs.
EXPORT Status hsa_amd_ipc_memory_attach(const void* given, u64 size, u32 count, const Agent* agents,
                                        Address* out) {
  if (!given || !out || (count && !agents)) return Status::invalid_argument;
  const auto handle = load<SharedHandle>(given);
  const std::string path = path_of(handle.process, handle.file);
  if (!handle.pool.allocates() || !handle.inode || inode_of(path) != handle.inode)
    return Status::invalid_argument;
  const auto users = count ? set_of(agents, count) : all_gpus();
  if (!users) return Status::invalid_agent;
  for (unsigned gpu : machine().visible_gpus) {
    if (*users & Agent::of_gpu(gpu).bit() && !handle.pool.reachable_by(Agent::of_gpu(gpu)))
      return Status::out_of_resources;
  }
  Lock lock;
  Region* region = address_space().allocate(Region::kShared, handle.pool, std::min(size, handle.size), out);
  if (!region) return Status::out_of_resources;
  region->readers = region->writers = *users;
  region->first_user = count ? agents[0] : Agent{};
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  const bool is_shown = show_file(*region->storage, file);
  close(file);
  if (!is_shown) address_space().remove(*out);
  return is_shown ? Status::success : Status::invalid_argument;
}

EXPORT Status hsa_amd_ipc_memory_detach(Address address) {
  Lock lock;
  return address_space().free(Region::kShared, address) ? Status::success : Status::invalid_argument;
}

// An imported buffer is new memory of the first GPU, as large as the file but without its bytes.
EXPORT Status hsa_amd_interop_map_buffer(u32 count, const Agent* agents, int file, u32 /*flags*/, u64* size,
                                         Address* out, u64* metadata_size, const void** metadata) {
  struct stat status;
  if (count == 0 || !agents || !size || !out || fstat(file, &status) != 0 || status.st_size == 0)
    return Status::invalid_argument;
  if (!agents[0].exists()) return Status::invalid_agent;
  if (metadata_size) *metadata_size = 0;
  if (metadata) *metadata = nullptr;
  *size = static_cast<u64>(status.st_size);
  Lock lock;
  const Pool pool = Pool::of(agents[0], Pool::kCoarseGrained);
  return address_space().allocate(Region::kImported, pool, *size, out) ? Status::success
                                                                       : Status::out_of_resources;
}

// The hint is for buffers whose size the driver cannot tell, and a file always has one.
EXPORT Status hsa_amd_interop_map_buffer_with_size(u32 count, const Agent* agents, int file, u32 flags,
                                                   u64 /*size_hint*/, u64* size, Address* out,
                                                   u64* metadata_size, const void** metadata) {
  if (flags) not_modelled("hsa_amd_interop_map_buffer_with_size, flags %#x", flags);
  return hsa_amd_interop_map_buffer(count, agents, file, flags, size, out, metadata_size, metadata);
}

EXPORT Status hsa_amd_interop_unmap_buffer(Address address) {
  Lock lock;
  return address_space().free(Region::kImported, address) ? Status::success : Status::invalid_argument;
}

}  // namespace emulator
