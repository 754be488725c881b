#include "servers/root/loading/elf.h"

#include <elf.h>
#include <l4/types.h>

#include <algorithm>
#include <cstring>

#include "libfs/common/result.h"

namespace root {
namespace {

template <typename T>
std::expected<T, const char*> read(std::string_view head, std::uint64_t offset) {
    if (offset > head.size() || head.size() - offset < sizeof(T)) {
        return std::unexpected("is cut short");
    }
    T value;
    std::memcpy(&value, head.data() + offset, sizeof(T));
    return value;
}

std::expected<Segment, const char*> check_segment(const Elf64_Phdr& header,
                                                  std::uint64_t file_size) {
    if (header.p_offset > file_size || header.p_filesz > file_size - header.p_offset) {
        return std::unexpected("is cut short");
    }
    if (header.p_filesz > header.p_memsz ||
        !task::layout::image.contains(task::Range{header.p_vaddr, header.p_memsz})) {
        return std::unexpected("has a segment that doesn't fit between 14.5 MiB and 1 GiB");
    }
    const bool writable = (header.p_flags & PF_W) != 0;
    const bool executable = (header.p_flags & PF_X) != 0;
    if (writable && executable) {
        return std::unexpected("has a segment that is both writable and executable");
    }
    const std::uint64_t start = header.p_vaddr & ~(l4::page_size - 1);
    const std::uint64_t end = task::round_up(header.p_vaddr + header.p_memsz, l4::page_size);
    return Segment{.pages = {start, end - start},
                   .bytes = {header.p_vaddr, header.p_filesz},
                   .file_offset = header.p_offset,
                   .rights = l4::rights::read | (writable ? l4::rights::write : 0) |
                             (executable ? l4::rights::execute : 0)};
}

} // namespace

std::expected<Executable, const char*> parse_elf(std::string_view head, std::uint64_t file_size) {
    if (!head.starts_with(ELFMAG)) {
        return std::unexpected("is not an ELF file");
    }
    const auto file = TRY(read<Elf64_Ehdr>(head, 0));
    if (file.e_ident[EI_CLASS] != ELFCLASS64 || file.e_ident[EI_DATA] != ELFDATA2LSB ||
        file.e_machine != EM_X86_64 || file.e_phentsize != sizeof(Elf64_Phdr)) {
        return std::unexpected("is not an executable for amd64");
    }
    if (file.e_type != ET_EXEC) {
        return std::unexpected("is not a static executable");
    }

    Executable executable{.entry = file.e_entry, .segments = {}};
    std::vector<Segment>& segments = executable.segments;
    for (std::uint64_t i = 0; i < file.e_phnum; ++i) {
        const auto header = TRY(read<Elf64_Phdr>(head, file.e_phoff + i * sizeof(Elf64_Phdr)));
        if (header.p_type == PT_INTERP) {
            return std::unexpected("needs a dynamic linker");
        }
        if (header.p_type == PT_NOTE && header.p_offset < file_size) {
            executable.version_note = header.p_offset;
            executable.landmarks.notes = header.p_vaddr;
        }
        if (header.p_type == PT_GNU_EH_FRAME) {
            executable.landmarks.unwind = header.p_vaddr;
        }
        if (header.p_type != PT_LOAD || header.p_memsz == 0) {
            continue;
        }
        const Segment segment = TRY(check_segment(header, file_size));
        if (!segments.empty() && segment.pages.start < segments.back().pages.end()) {
            return std::unexpected("has segments that share a page or are out of order");
        }
        if (segments.size() == task::Startup::max_segments) {
            return std::unexpected("has too many segments");
        }
        segments.push_back(segment);
    }
    const auto holds_entry = [&file](const Segment& segment) {
        return (segment.rights & l4::rights::execute) != 0 && segment.bytes.contains(file.e_entry);
    };
    const auto code = std::ranges::find_if(segments, holds_entry);
    if (code == segments.end()) {
        return std::unexpected("has its entry point outside its code");
    }
    executable.landmarks.code = code->bytes;
    return executable;
}

} // namespace root
