#include "kernel/loader/elf.h"

#include "kernel/common/boot.h"
#include "kernel/common/memory.h"

namespace loader {
namespace {

struct FileHeader {
    Word identity[2];
    std::uint16_t type;
    std::uint16_t machine;
    std::uint32_t version;
    Word entry;
    Word segments_offset;
    Word sections_offset;
    std::uint32_t flags;
    std::uint16_t header_size;
    std::uint16_t segment_size;
    std::uint16_t segment_count;

    [[nodiscard]] bool is_amd64_executable() const {
        constexpr Word little_endian_64_bit = 0x01'02'464C457F;
        return l4::bit_field(identity[0], 0, 48) == little_endian_64_bit && type == 2 &&
               machine == 62;
    }
};

struct Segment {
    std::uint32_t type;
    std::uint32_t flags;
    Word offset;
    Word virtual_address;
    Word physical;
    Word file_size;
    Word memory_size;
    Word alignment;

    [[nodiscard]] bool is_loaded() const { return type == 1 && memory_size != 0; }
    [[nodiscard]] bool is_code() const { return (flags & 1) != 0; }
};

bool fits(Word offset, Word size, Word limit) {
    return offset <= limit && size <= limit - offset;
}

template <typename Visit>
void for_each_segment(const Module& module, Visit visit) {
    const auto& header = *at<FileHeader>(module.range.start);
    for (unsigned i = 0; i < header.segment_count; ++i) {
        const Segment& segment = at<Segment>(module.range.start + header.segments_offset)[i];
        if (segment.is_loaded()) {
            visit(segment);
        }
    }
}

} // namespace

Executable::Executable(const Module& module, const char* role) : module_(&module), role_(role) {
    const auto& header = *at<FileHeader>(module.range.start);
    const Word size = module.range.size();
    if (size < sizeof header || !header.is_amd64_executable() ||
        header.segment_size != sizeof(Segment) ||
        !fits(header.segments_offset, Word{header.segment_count} * sizeof(Segment), size)) {
        panic(role, " is not a 64-bit x86 ELF executable");
    }
    entry_ = header.entry;
    for_each_segment(module, [&](const Segment& segment) {
        if (!fits(segment.offset, segment.file_size, size) ||
            segment.file_size > segment.memory_size) {
            panic(role, " is cut short");
        }
        if (!fits(segment.physical, segment.memory_size, Word{1} << 32)) {
            panic(role, " is linked above 4 GiB");
        }
        const Word start = boot::align_down(segment.physical);
        const Word end = boot::align_up(segment.physical + segment.memory_size);
        extent_ = {start < extent_.start ? start : extent_.start,
                   end > extent_.end ? end : extent_.end};
    });
    if (extent_.end == 0) {
        panic(role, " has nothing to load");
    }
}

l4::BootExecutable Executable::load() const {
    l4::BootExecutable record{.entry = entry_, .flags = l4::BootExecutable::is_64_bit};
    for_each_segment(*module_, [&](const Segment& segment) {
        const Word zeros = segment.memory_size - segment.file_size;
        memcpy(at<char>(segment.physical), at<char>(module_->range.start + segment.offset),
               segment.file_size);
        memset(at<char>(segment.physical + segment.file_size), 0, zeros);
        (segment.is_code() ? record.text : record.data) = {
            segment.physical, segment.virtual_address, segment.file_size};
        if (zeros != 0) {
            record.bss = {segment.physical + segment.file_size,
                          segment.virtual_address + segment.file_size, zeros};
        }
    });
    return record;
}

} // namespace loader
