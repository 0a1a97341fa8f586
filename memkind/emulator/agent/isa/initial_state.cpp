#include "initial_state.hpp"

#include <algorithm>

namespace emulator::isa {
namespace {

constexpr u32 kUnwrittenWord = 0xDEADBEEF;    // so that code which relies on another register goes wrong
constexpr u32 kPreloadingPrologueWords = 64;  // loads the arguments on hardware that cannot, and is skipped
constexpr u32 kPackedItemIdBits = 10;

bool is_of_family(Agent gpu, const char* prefix) { return gpu.architecture().rfind(prefix, 0) == 0; }

bool packs_item_ids(Agent gpu) {
  return gpu.architecture() == "gfx90a" || !(is_of_family(gpu, "gfx90") || is_of_family(gpu, "gfx10"));
}

void set_user_registers(Wave& wave, const Descriptor& descriptor, const DispatchPacket& packet) {
  // In the order of the descriptor's bits. Only the two with a value are modelled.
  const struct {
    u32 words;
    Address value;
  } inputs[] = {
      {4, 0},                                   // scratch buffer
      {2, reinterpret_cast<Address>(&packet)},  //
      {2, 0},                                   // queue
      {2, packet.arguments},                    //
      {2, 0},                                   // dispatch id
      {2, 0},                                   // flat scratch
      {1, 0},                                   // scratch size
  };
  u32 next = 0;
  for (u32 bit = 0; bit < std::size(inputs); ++bit) {
    if (!(descriptor.user_inputs >> bit & 1)) continue;
    if (inputs[bit].value) wave.set(Operand::scalar(next), inputs[bit].value);
    next += inputs[bit].words;
  }
  if (descriptor.preloaded_words) {
    const u32 words = std::min<u32>(descriptor.preloaded_words, kVcc - next);
    wave.group->access_global(packet.arguments + descriptor.first_preloaded_word * kWordBytes,
                              &wave.scalars[next], words * kWordBytes, kRead);
    wave.next_word = kPreloadingPrologueWords;
  }
}

void set_group_id(Wave& wave, const Descriptor& descriptor, Agent gpu, const GroupPlace& place) {
  if (is_of_family(gpu, "gfx12")) {
    wave.scalars[kTrapTemporaries + 9] = place.id[0];
    wave.scalars[kTrapTemporaries + 7] = place.id[1] | place.id[2] << 16;
    return;
  }
  for (u32 axis = 0, next = descriptor.user_registers; axis < 3; ++axis) {
    if (descriptor.group_id_axes >> axis & 1) wave.scalars[next++] = place.id[axis];
  }
}

void set_item_ids(Wave& wave, const Descriptor& descriptor, Agent gpu, const GroupPlace& place,
                  u32 first_item) {
  const bool packed = packs_item_ids(gpu);
  wave.for_active_lanes([&](u32 lane) {
    wave.vectors[0][lane] = 0;
    for (u32 axis = 0, rest = first_item + lane; axis <= std::min<u32>(descriptor.last_item_id_axis, 2);
         ++axis) {
      const u32 id = rest % place.size[axis];
      rest /= place.size[axis];
      packed ? wave.vectors[0][lane] |= id << axis * kPackedItemIdBits : wave.vectors[axis][lane] = id;
    }
  });
}

}  // namespace

void set_initial_state(Wave& wave, const Program& program, Agent gpu, const DispatchPacket& packet,
                       const GroupPlace& place, u32 first_item) {
  wave.state = Wave::kRunning, wave.next_word = 0, wave.condition = false;
  std::fill_n(wave.scalars, kScalarRegisters, kUnwrittenWord);
  for (u32 index = 0; index < program.vector_registers; ++index)
    std::fill_n(wave.vectors[index], wave.lanes, kUnwrittenWord);
  wave.set_active(UINT64_MAX >> (kMostLanes - std::min(wave.lanes, place.items() - first_item)));
  set_user_registers(wave, program.descriptor, packet);
  set_group_id(wave, program.descriptor, gpu, place);
  set_item_ids(wave, program.descriptor, gpu, place, first_item);
}

}  // namespace emulator::isa
