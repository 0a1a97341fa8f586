#include "engine.hpp"

#include <algorithm>

namespace emulator {

char* Engine::reach(Address address, u64& size, Permission need) {
  Span& span = need == kWrite ? last_written_ : last_read_;
  if (!span.contains(address)) span = address_space().translate(gpu_, address, size, need);
  size = std::min(size, span.end - address);
  return span.at(address);
}

void Engine::count_link(u64 size, Permission need) {
  if ((need == kWrite ? last_written_ : last_read_).is_on_host) ledger().of(gpu_).link_bytes += size;
}

void Engine::copy(Address destination, Address source, u64 size) {
  for (u64 done = 0, piece; done < size; done += piece) {
    piece = size - done;
    const char* from = reach(source + done, piece, kRead);
    char* to = reach(destination + done, piece, kWrite);
    std::memmove(to, from, piece);
    count_link(piece, kRead), count_link(piece, kWrite);
  }
  ledger().of(gpu_).bytes += size;
}

void Engine::copy(Pitched destination, Pitched source, Extent extent) {
  for (u64 z = 0; z < extent.depth; ++z) {
    for (u64 y = 0; y < extent.height; ++y) {
      copy(destination.start + z * destination.slice_pitch + y * destination.row_pitch,
           source.start + z * source.slice_pitch + y * source.row_pitch, extent.width);
    }
  }
}

void Engine::fill(Address destination, std::string_view pattern, u64 repeats) {
  const u64 size = pattern.size() * repeats;
  for (u64 done = 0, piece; done < size; done += piece) {
    piece = size - done;
    char* to = reach(destination + done, piece, kWrite);
    u64 filled = std::min<u64>(piece, pattern.size());
    for (u64 i = 0; i < filled; ++i) to[i] = pattern[(done + i) % pattern.size()];
    for (; filled < piece; filled *= 2) std::memcpy(to + filled, to, std::min(filled, piece - filled));
    count_link(piece, kWrite);
  }
  ledger().of(gpu_).bytes += size;
}

std::string Engine::read(Address source, u64 size) {
  std::string bytes(size, 0);
  exchange(source, bytes.data(), size, kRead);
  return bytes;
}

void Engine::exchange(Address address, char* data, u64 size, Permission need) {
  for (u64 done = 0, piece; done < size; done += piece) {
    piece = size - done;
    char* there = reach(address + done, piece, need);
    need == kRead ? std::memcpy(data + done, there, piece) : std::memcpy(there, data + done, piece);
  }
  if (need == kWrite) ledger().of(gpu_).bytes += size;
}

namespace {

// Where the bytes of a range are, piece by piece.
std::optional<std::vector<Span>> locate(Address address, u64 size, Permission need) {
  const Address end = address + size;
  if (end < address) return std::nullopt;
  std::vector<Span> spans;
  while (address < end) {
    Span span{address, end, address};
    if (const Region* region = address_space().on_page(address)) {
      span.end = std::min(end, page_end(region->address + region->size));
      span.bytes = region->bytes + (address - region->address);
    } else if (!spans.empty() || !cpu_can(need, address, size)) {
      return std::nullopt;
    }
    spans.push_back(span);
    address = span.end;
  }
  return spans;
}

}  // namespace

bool copy_ignoring_access(Address destination, Address source, u64 size) {
  const auto targets = locate(destination, size, kWrite), origins = locate(source, size, kRead);
  if (!targets || !origins) return false;
  auto to = targets->begin(), from = origins->begin();
  while (to != targets->end()) {
    const u64 piece = std::min(to->end - destination, from->end - source);
    std::memmove(to->at(destination), from->at(source), piece);
    if ((destination += piece) == to->end) ++to;
    if ((source += piece) == from->end) ++from;
  }
  return true;
}

}  // namespace emulator
