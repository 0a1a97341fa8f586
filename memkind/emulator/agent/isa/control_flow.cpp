// Branches, barriers, and the instructions that change nothing here.
#include "table.hpp"

namespace emulator::isa {
namespace {

void add_branch(Table& table, std::string_view name, bool (*is_taken)(const Wave&)) {
  table.add(name, [=](Wave& wave, const Instruction& it) {
    if (is_taken(wave)) wave.next_word += static_cast<u32>(wave.get<i16>(it[0]));
  });
}

void add_stop(Table& table, std::string_view names, Wave::State state) {
  table.add(names, [=](Wave& wave, const Instruction&) { wave.state = state; });
}

}  // namespace

void add_control_flow(Table& table) {
  const auto nothing = [](Wave&, const Instruction&) {};
  // Each access is complete before the next instruction, so there is nothing to wait for, flush or prefetch.
  table.add("s_waitcnt s_waitcnt_vscnt s_waitcnt_depctr s_wait_alu s_wait_dscnt s_wait_kmcnt", nothing);
  table.add("s_wait_loadcnt s_wait_storecnt s_wait_loadcnt_dscnt s_wait_storecnt_dscnt", nothing);
  table.add("s_wait_samplecnt s_wait_bvhcnt s_nop s_clause s_delay_alu s_sendmsg", nothing);
  table.add("s_inst_prefetch s_set_inst_prefetch_distance", nothing);
  table.add("buffer_gl0_inv buffer_gl1_inv buffer_inv buffer_invl2 buffer_wbinvl1_vol buffer_wbl2", nothing);
  table.add("global_inv global_wb", nothing);
  table.add("s_barrier_signal", nothing);  // as if it came just before its wait

  add_stop(table, "s_endpgm", Wave::kDone);
  add_stop(table, "s_sleep", Wave::kAsleep);
  add_stop(table, "s_barrier s_barrier_wait", Wave::kAtBarrier);

  add_branch(table, "s_branch", [](const Wave&) { return true; });
  add_branch(table, "s_cbranch_scc0", [](const Wave& wave) { return !wave.condition; });
  add_branch(table, "s_cbranch_scc1", [](const Wave& wave) { return wave.condition; });
  add_branch(table, "s_cbranch_vccz", [](const Wave& wave) { return wave.mask(Operand::scalar(kVcc)) == 0; });
  add_branch(table, "s_cbranch_vccnz",
             [](const Wave& wave) { return wave.mask(Operand::scalar(kVcc)) != 0; });
  add_branch(table, "s_cbranch_execz", [](const Wave& wave) { return wave.active() == 0; });
  add_branch(table, "s_cbranch_execnz", [](const Wave& wave) { return wave.active() != 0; });
}

}  // namespace emulator::isa
