#include "managed.hpp"

#include <map>

#include "lock.hpp"
#include "pages.hpp"
#include "report.hpp"
#include "scheduler.hpp"

namespace emulator {
namespace {

struct AttributePair {
  enum : u64 { kPrefetchLocation = 5, kHints = 8 };
  enum : u64 { kAccessible = 0x200, kAccessibleInPlace, kInaccessible, kAccessQuery };
  u64 attribute, value;
};

struct ManagedRange {
  Address end;
  AgentSet accessible, in_place;
  u64 hints[AttributePair::kHints];  // kept only to be read back: pages never move

  u64 access_of(Agent agent) const {
    if (in_place & agent.bit()) return AttributePair::kAccessibleInPlace;
    return accessible & agent.bit() ? AttributePair::kAccessible : AttributePair::kInaccessible;
  }

  void set(AttributePair pair) {
    if (pair.attribute < AttributePair::kHints) {
      hints[pair.attribute] = pair.value;
      return;
    }
    const AgentSet agent = Agent{pair.value}.bit();
    accessible = pair.attribute == AttributePair::kInaccessible ? accessible & ~agent : accessible | agent;
    in_place = pair.attribute == AttributePair::kAccessibleInPlace ? in_place | agent : in_place & ~agent;
  }
};

using ManagedRanges = std::map<Address, ManagedRange>;

ManagedRanges& managed_ranges() { return immortal<ManagedRanges>(); }

ManagedRange* managed_at(Address address) {
  auto next = managed_ranges().upper_bound(address);
  if (next == managed_ranges().begin()) return nullptr;
  ManagedRange& range = std::prev(next)->second;
  return address < range.end ? &range : nullptr;
}

void split_managed(Address boundary) {
  ManagedRange* range = managed_at(boundary);
  if (range && managed_ranges().emplace(boundary, *range).second) range->end = boundary;
}

void set_attribute(Address address, u64 size, AttributePair pair) {
  const Address begin = page_start(address), end = page_end(address + size);
  split_managed(begin);
  split_managed(end);
  for (Address page = begin; page < end;) {
    auto next = managed_ranges().upper_bound(page);
    const Address gap_end = next == managed_ranges().end() ? end : std::min(end, next->first);
    ManagedRange& range = managed_ranges().emplace(page, ManagedRange{gap_end, 0, 0, {}}).first->second;
    range.set(pair);
    page = range.end;
  }
}

}  // namespace

Address end_of_managed(Agent gpu, Address address) {
  const ManagedRange* range = managed_at(address);
  return range && (range->accessible & gpu.bit()) ? range->end : address;
}

void forget_managed(Address address, u64 size) {
  const Address begin = page_start(address), end = page_end(address + size);
  split_managed(begin);
  split_managed(end);
  managed_ranges().erase(managed_ranges().lower_bound(begin), managed_ranges().lower_bound(end));
}

EXPORT Status hsa_amd_svm_attributes_set(Address address, u64 size, const AttributePair* pairs, u64 count) {
  if (!machine().hmm || !is_mapped(address, size)) return Status::error;
  Lock lock;
  for (const AttributePair* pair = pairs; pair != pairs + count; ++pair) {
    if (pair->attribute >= AttributePair::kHints) {
      if (pair->attribute < AttributePair::kAccessible || pair->attribute > AttributePair::kInaccessible) {
        not_modelled("hsa_amd_svm_attributes_set, attribute %#lx", pair->attribute);
      }
      if (!Agent{pair->value}.exists()) return Status::invalid_agent;
    }
    set_attribute(address, size, *pair);
  }
  return Status::success;
}

// Answers for the first page of the range.
EXPORT Status hsa_amd_svm_attributes_get(Address address, u64, AttributePair* pairs, u64 count) {
  if (!machine().hmm) return Status::error;
  Lock lock;
  const ManagedRange* found = managed_at(address);
  const ManagedRange range = found ? *found : ManagedRange{};
  for (AttributePair* pair = pairs; pair != pairs + count; ++pair) {
    if (pair->attribute < AttributePair::kHints) {
      pair->value = range.hints[pair->attribute];
    } else if (pair->attribute == AttributePair::kAccessQuery) {
      if (!Agent{pair->value}.exists()) return Status::invalid_agent;
      pair->attribute = range.access_of(Agent{pair->value});
    } else {
      not_modelled("hsa_amd_svm_attributes_get, attribute %#lx", pair->attribute);
    }
  }
  return Status::success;
}

EXPORT Status hsa_amd_svm_prefetch_async(Address address, u64 size, Agent destination, u32 dependency_count,
                                         Signal* const* dependencies, Signal* completion) {
  if (!machine().hmm) return Status::error;
  if (!destination.exists()) return Status::invalid_agent;
  Lock lock;
  set_attribute(address, size, {AttributePair::kPrefetchLocation, destination.handle});
  scheduler().submit(Work::after(dependencies, dependency_count, completion));
  return Status::success;
}

}  // namespace emulator
