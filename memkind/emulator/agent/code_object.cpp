#include "code_object.hpp"

#include <elf.h>

#include <algorithm>

#include "msgpack.hpp"
#include "pages.hpp"

namespace emulator {
namespace {

constexpr u32 kAmdgpuMetadataNote = 32;
constexpr u64 kNoteAlignment = 4;

std::string_view slice(std::string_view bytes, u64 offset, u64 size = std::string_view::npos) {
  return bytes.substr(std::min<u64>(offset, bytes.size()), size);
}

// Zeros beyond the end.
template <class T>
T record_at(std::string_view bytes, u64 offset) {
  T record{};
  slice(bytes, offset).copy(reinterpret_cast<char*>(&record), sizeof record);
  return record;
}

// A linked code object has one note for each of its parts.
std::vector<std::string_view> metadata_notes(std::string_view image) {
  std::vector<std::string_view> found;
  const auto file = record_at<Elf64_Ehdr>(image, 0);
  if (std::memcmp(file.e_ident, ELFMAG, SELFMAG) != 0) return found;
  for (u64 index = 0; index < file.e_phnum; ++index) {
    const auto segment = record_at<Elf64_Phdr>(image, file.e_phoff + index * file.e_phentsize);
    if (segment.p_type != PT_NOTE) continue;
    for (auto notes = slice(image, segment.p_offset, segment.p_filesz); !notes.empty();) {
      const auto note = record_at<Elf64_Nhdr>(notes, 0);
      const u64 body = sizeof note + round_up(note.n_namesz, kNoteAlignment);
      if (note.n_type == kAmdgpuMetadataNote) found.push_back(slice(notes, body, note.n_descsz));
      notes = slice(notes, body + round_up(note.n_descsz, kNoteAlignment));
    }
  }
  return found;
}

char letter_for(std::string_view kind, u64 size) {
  if (kind != "by_value") return 'p';
  return size == sizeof(u32) ? 'i' : size == sizeof(u64) ? 'l' : 'v';
}

Kernel read_kernel(const msgpack::Value& entry) {
  Kernel kernel{std::string(entry[".name"].text), std::string(entry[".symbol"].text), {}, {}, {}, {}};
  for (const msgpack::Value& argument : entry[".args"].items) {
    const std::string_view kind = argument[".value_kind"].text;
    if (kind.rfind("hidden_", 0) == 0) continue;
    kernel.arguments.push_back({argument[".offset"].number, argument[".size"].number});
    kernel.signature += letter_for(kind, argument[".size"].number);
  }
  return kernel;
}

}  // namespace

std::vector<Kernel> kernels_in(std::string_view image) {
  std::vector<Kernel> kernels;
  for (std::string_view note : metadata_notes(image)) {
    const msgpack::Value metadata = msgpack::Reader(note).read();
    for (const msgpack::Value& entry : metadata["amdhsa.kernels"].items)
      kernels.push_back(read_kernel(entry));
  }
  const auto copy = std::make_shared<const std::string>(image);  // the caller may free its own
  for (Kernel& kernel : kernels) kernel.image = copy;
  return kernels;
}

Export symbol_in(std::string_view image, const std::string& name) {
  const auto file = record_at<Elf64_Ehdr>(image, 0);
  const auto section = [&](u64 index) {
    return record_at<Elf64_Shdr>(image, file.e_shoff + index * file.e_shentsize);
  };
  const std::string_view terminated(name.c_str(), name.size() + 1);
  for (u64 index = 0; index < file.e_shnum; ++index) {
    const Elf64_Shdr table = section(index), names = section(table.sh_link);
    for (u64 offset = 0; table.sh_type == SHT_DYNSYM && offset < table.sh_size; offset += sizeof(Elf64_Sym)) {
      const auto symbol = record_at<Elf64_Sym>(image, table.sh_offset + offset);
      if (slice(image, names.sh_offset + symbol.st_name, terminated.size()) != terminated) continue;
      const Elf64_Shdr home = section(symbol.st_shndx);
      const u64 stored = home.sh_type == SHT_NOBITS ? 0 : symbol.st_size;
      return {slice(image, symbol.st_value - home.sh_addr + home.sh_offset, stored), symbol.st_size};
    }
  }
  return {};
}

}  // namespace emulator
