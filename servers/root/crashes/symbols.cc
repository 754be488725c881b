#include "servers/root/crashes/symbols.h"

#include <elf.h>

#include <cctype>

namespace root {
namespace {

constexpr std::uint64_t most_sections = 256;
constexpr std::uint64_t most_symbols = 100'000;
constexpr std::uint64_t most_name_bytes = 16 * task::layout::mib;
constexpr std::size_t longest_name = 500;

std::string take_name(Cursor text) {
    std::string name;
    for (unsigned char letter = 0;
         name.size() < longest_name && (letter = text.take<unsigned char>()) != 0;) {
        const bool is_plain = letter < 0x80 && std::isalnum(letter) != 0;
        name += is_plain || letter == '_' || letter == '.' ? char(letter) : '?';
    }
    return name;
}

} // namespace

Symbols Symbols::find(const Source& file) {
    const auto header = Cursor{file, 0}.take<Elf64_Ehdr>();
    const auto section = [&](std::uint64_t index) {
        return Cursor{file, header.e_shoff + index * sizeof(Elf64_Shdr)}.take<Elf64_Shdr>();
    };
    for (std::uint64_t index = 0; index < std::min<std::uint64_t>(header.e_shnum, most_sections);
         ++index) {
        const Elf64_Shdr table = section(index);
        if (table.sh_type != SHT_SYMTAB) {
            continue;
        }
        const Elf64_Shdr names = section(table.sh_link);
        if (table.sh_size <= most_symbols * sizeof(Elf64_Sym) && names.sh_size <= most_name_bytes &&
            !file(table.sh_offset).empty() && !file(names.sh_offset).empty()) {
            return {{table.sh_offset, table.sh_size}, {names.sh_offset, names.sh_size}};
        }
    }
    return {};
}

task::Range Symbols::extent() const {
    const std::uint64_t start = std::min(table.start, names.start);
    return {start, std::max(table.end(), names.end()) - start};
}

std::vector<std::string> Symbols::names_of(const Source& file,
                                           std::span<const std::uint64_t> addresses) const {
    std::vector<std::uint64_t> found(addresses.size());
    for (Cursor next{file, table.start}; next.place() < table.end() && !next.failed();) {
        const auto symbol = next.take<Elf64_Sym>();
        for (std::size_t index = 0;
             ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && index < addresses.size(); ++index) {
            if (addresses[index] - symbol.st_value < symbol.st_size) {
                found[index] = symbol.st_name;
            }
        }
    }
    std::vector<std::string> texts;
    for (const std::uint64_t name : found) {
        texts.push_back(name != 0 && name < names.size ? take_name({file, names.start + name})
                                                       : "");
    }
    return texts;
}

} // namespace root
