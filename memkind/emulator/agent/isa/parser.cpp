// Reads the disassembler's text. Whatever it does not understand leaves the instruction not modelled.
#include <cstdlib>
#include <optional>
#include <set>

#include "table.hpp"

namespace emulator::isa {
namespace {

struct KnownInstructions : Table {
  KnownInstructions() {
    add_comparisons(*this);
    add_control_flow(*this);
    add_memory_accesses(*this);
    add_scalar_arithmetic(*this);
    add_vector_arithmetic(*this);
  }
};

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.substr(0, prefix.size()) == prefix;
  if (found) text.remove_prefix(prefix.size());
  return found;
}

// These steer caches, and there are none.
bool is_cache_policy(std::string_view word) {
  static const auto& flags = *new std::set<std::string_view>{"glc", "slc", "dlc", "sc0", "sc1", "nt", "scc"};
  return flags.count(word) || take_prefix(word, "scope:") || take_prefix(word, "th:");
}

// These only time the pipeline, and their operands have a syntax of their own.
bool is_timing_hint(std::string_view name) {
  return take_prefix(name, "s_wait") || name == "s_delay_alu" || name == "s_sendmsg";
}

std::optional<Operand> named_operand(std::string_view word) {
  constexpr std::pair<std::string_view, u32> kRegisters[] = {
      {"vcc", kVcc},      {"vcc_lo", kVcc},       {"vcc_hi", kVcc + 1}, {"exec", kExec},
      {"exec_lo", kExec}, {"exec_hi", kExec + 1}, {"m0", kM0}};
  for (const auto& [name, index] : kRegisters) {
    if (word == name) return Operand::scalar(index);
  }
  return word == "null" || word == "off" ? std::optional(Operand{}) : std::nullopt;
}

// Such as v3, s[4:7] or ttmp9.
std::optional<Operand> numbered_register(std::string_view word) {
  const bool is_vector = take_prefix(word, "v"), is_temporary = !is_vector && take_prefix(word, "ttmp");
  if (!is_vector && !is_temporary && !take_prefix(word, "s")) return std::nullopt;
  const std::vector<std::string> ends = words_of(word, "[:]");
  if (ends.empty() || word.find_first_not_of("0123456789[:]") != word.npos) return std::nullopt;
  const u64 base = is_temporary ? u32{kTrapTemporaries} : 0;
  if (base + std::stoul(ends.back()) >= (is_vector ? kVectorRegisters : kScalarRegisters))
    return std::nullopt;
  const auto first = static_cast<u32>(base + std::stoul(ends.front()));
  return Operand{is_vector ? Operand::kVector : Operand::kScalar, first, 0, {}};
}

std::optional<Operand> constant(const std::string& word) {
  char* end;
  u64 wide = std::strtoull(word.c_str(), &end, 0);
  auto narrow = static_cast<u32>(wide);
  if (*end == '.') {
    static const locale_t with_decimal_point = newlocale(LC_ALL_MASK, "C", nullptr);
    const double real = strtod_l(word.c_str(), &end, with_decimal_point);
    const auto single = static_cast<float>(real);
    narrow = load<u32>(&single), wide = load<u64>(&real);
  }
  if (*end) return std::nullopt;
  return Operand{Operand::kConstant, 0, narrow, {static_cast<u32>(wide), high_half(wide)}};
}

bool read_word(const std::string& word, Instruction& instruction) {
  std::string_view rest = word;
  if (take_prefix(rest, "offset:")) {
    instruction.offset = std::strtoll(rest.data(), nullptr, 0);
    return true;
  }
  std::optional<Operand> operand = named_operand(word);
  if (!operand) operand = numbered_register(word);
  if (!operand) operand = constant(word);
  if (operand) instruction.operands.push_back(*operand);
  return operand || is_cache_policy(word);
}

// Drops what only tells encodings apart.
std::string plain_name(std::string name) {
  constexpr std::string_view kDual = "v_dual_";
  if (name.rfind(kDual, 0) == 0) name.replace(0, kDual.size(), "v_");
  const size_t suffix = name.rfind('_');
  if (suffix != name.npos && (name.substr(suffix) == "_e32" || name.substr(suffix) == "_e64"))
    name.resize(suffix);
  return name;
}

// Only v_pk_mov_b32 is modelled with a choice of halves, which is written as op_sel:[0,1].
void take_selection(std::vector<std::string>& words, Instruction& instruction) {
  if (words.size() < 3 || words.end()[-2].rfind("op_sel:[", 0) != 0) return;
  instruction.high_half[0] = words.end()[-2].back() == '1';
  instruction.high_half[1] = words.back().front() == '1';
  words.resize(words.size() - 2);
}

}  // namespace

Instruction parse(std::string_view text) {
  constexpr std::string_view kBetweenTwins = " :: ";
  Instruction instruction;
  take_prefix(text, "\t");
  instruction.text = text;
  const size_t split = text.find(kBetweenTwins);
  std::vector<std::string> words = words_of(text.substr(0, split), ", ");
  if (words.empty()) return instruction;
  const std::string name = plain_name(words.front());
  if (name == "v_pk_mov_b32") take_selection(words, instruction);
  if (is_timing_hint(name)) words.resize(1);
  bool understood = std::all_of(words.begin() + 1, words.end(),
                                [&](const std::string& word) { return read_word(word, instruction); });
  if (split != text.npos) {
    instruction.twin = std::make_unique<Instruction>(parse(text.substr(split + kBetweenTwins.size())));
    understood &= instruction.twin->run != nullptr;
  }
  if (understood) instruction.run = immortal<KnownInstructions>().find(name);
  return instruction;
}

}  // namespace emulator::isa
