#include "servers/root/loading/program_file.h"

#include "libfs/common/result.h"

namespace root {

protocol::Result<void> ProgramFile::append(std::string_view piece) {
    constexpr std::uint64_t step = 64 * task::layout::kib;
    const std::uint64_t capacity = task::round_up(size_, step);
    const std::uint64_t needed = task::round_up(size_ + piece.size(), step);
    if (needed > capacity) {
        TRY(pieces_.allocate({capacity, needed - capacity}, l4::rights::none));
    }
    pieces_.write(size_, piece);
    size_ += piece.size();
    return {};
}

void ProgramFile::clear() {
    pieces_.clear();
    size_ = 0;
}

void ProgramFile::keep_only(task::Range kept) {
    pieces_.release({0, kept.start});
    pieces_.release({kept.end(), ~kept.end()});
}

std::string_view ProgramFile::at(std::uint64_t offset) const {
    if (offset >= size_) {
        return {};
    }
    if (!member_.empty()) {
        return member_.substr(offset);
    }
    const std::span<char> bytes = pieces_.bytes_at(offset);
    return std::string_view{bytes.data(), bytes.size()}.substr(0, size_ - offset);
}

} // namespace root
