#include "machine.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace emulator {
namespace {

using Words = std::vector<std::string>;

Words split_at_commas(const char* text) {
  Words words;
  for (const char* word = text; word && *word;) {
    const size_t length = std::strcspn(word, ",");
    words.emplace_back(word, length);
    word += length + (word[length] == ',');
  }
  return words;
}

template <class T, class Value>
bool contains(const std::vector<T>& items, const Value& value) {
  return std::find(items.begin(), items.end(), value) != items.end();
}

// As in ROCr: indices or UUIDs, up to the first that is unknown or repeated.
std::vector<unsigned> select_gpus(const char* selection, unsigned count) {
  std::vector<unsigned> selected;
  if (!selection) {
    for (unsigned gpu = 0; gpu < count; ++gpu) selected.push_back(gpu);
  }
  for (const std::string& word : split_at_commas(selection)) {
    unsigned gpu = 0;
    while (gpu < count && word != std::to_string(gpu) && word != Agent::of_gpu(gpu).uuid()) ++gpu;
    if (gpu == count || contains(selected, gpu)) break;
    selected.push_back(gpu);
  }
  return selected;
}

// The agent answers as the ROCr of HIP's own release would, going by the version in the name of libamdhip64.
// A release whose version is not known counts as new.
bool is_older_than(std::pair<int, int> version) {
  const char* text = std::getenv("MEMKIND_EMULATED_VERSION");
  std::pair<int, int> found{version};
  if (text) std::sscanf(text, "%d.%d", &found.first, &found.second);
  return found < version;
}

}  // namespace

Machine::Machine() : architectures(split_at_commas(std::getenv("MEMKIND_EMULATED_GPUS"))) {
  if (architectures.size() > kMaxGpus) architectures.resize(kMaxGpus);
  visible_gpus =
      select_gpus(std::getenv("ROCR_VISIBLE_DEVICES"), static_cast<unsigned>(architectures.size()));
  const Words switches = split_at_commas(std::getenv("MEMKIND_EMULATED_SWITCHES"));
  peer_access = contains(switches, "peer_access");
  hmm = contains(switches, "hmm");
  xnack = contains(switches, "xnack");
  large_bar = contains(switches, "large_bar");
  hold = contains(switches, "hold");
  trace = contains(switches, "trace");
  interpret = contains(switches, "interpret");
  svm = contains(switches, "svm") && !is_older_than({5, 5});  // libhsakmt did not use it for that before
  partitions = contains(switches, "partitions");
  has_uncached_pools = !is_older_than({6, 4});
  describes_mappings = !is_older_than({7, 2});
}

std::string Agent::uuid() const {
  char text[sizeof "GPU-0123456789abcdef"];
  std::snprintf(text, sizeof text, "GPU-%016lx", handle);
  return is_cpu() ? "CPU-XX" : text;
}

AgentSet all_gpus() {
  AgentSet agents = 0;
  for (unsigned gpu : machine().visible_gpus) agents |= Agent::of_gpu(gpu).bit();
  return agents;
}

std::optional<AgentSet> set_of(const Agent* agents, size_t count) {
  AgentSet set = 0;
  for (size_t i = 0; i < count; ++i) {
    if (!agents[i].exists()) return std::nullopt;
    set |= agents[i].bit();
  }
  return set;
}

u32 Pool::global_flags() const {
  constexpr u32 kKernelArgumentsFlag = 1, kFineFlag = 2, kCoarseFlag = 4, kUncachedFlag = 8;
  switch (kind()) {
    case kFineGrained: return kFineFlag;
    case kKernelArguments: return kFineFlag | kKernelArgumentsFlag;
    case kCoarseGrained: return kCoarseFlag;
    case kUncached: return kUncachedFlag;
    default: return 0;
  }
}

bool Pool::reachable_by(Agent agent) const {
  if (agent == owner() || owner().is_cpu()) return true;
  return kind() != kGroup && (agent.is_cpu() ? machine().large_bar : machine().peer_access);
}

}  // namespace emulator
