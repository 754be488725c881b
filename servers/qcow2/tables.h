// The image's tables, through a cache of small pages. A changed page stays here until its stage is
// written out; space.h says in which order.
#pragma once

#include <array>
#include <map>
#include <set>

#include "servers/qcow2/header.h"

namespace qcow2 {

enum class Stage : std::uint8_t {
    counts,  // refcount blocks
    blocks,  // the refcount table
    mapping, // L1 and L2 tables
};

class Tables {
public:
    Tables(File& file, const Header& header, block::Observer& observer)
        : file_(file), observer_(observer), page_size_(std::min(header.cluster_size(), 4 * kib)) {}

    // The bytes from `at` to the end of its page. They last until the next call.
    [[nodiscard]] Result<ConstBytes> view(Offset at) {
        return TRY(page_at(at)).subspan(at % page_size_);
    }
    [[nodiscard]] Result<Bytes> edit(Offset at, Stage stage);

    [[nodiscard]] Result<std::uint64_t> get(Offset at) {
        return load<std::uint64_t>(TRY(view(at)), 0);
    }
    [[nodiscard]] Result<void> set(Offset at, std::uint64_t word, Stage stage);

    // For clusters that go to another use. It drops changes too.
    void forget(Extent range);

    [[nodiscard]] bool has_changes(Stage stage) const { return !changed(stage).empty(); }
    [[nodiscard]] std::size_t changed_pages() const;
    // What fails stays changed.
    [[nodiscard]] Result<void> write_out(Stage stage);

private:
    using Pages = std::map<Offset, std::vector<std::byte>>;

    [[nodiscard]] const std::set<Offset>& changed(Stage stage) const {
        return changed_[std::to_underlying(stage)];
    }
    [[nodiscard]] Result<Bytes> page_at(Offset at);
    [[nodiscard]] Bytes in_file(Pages::value_type& page) const;
    void make_room();

    File& file_;
    block::Observer& observer_;
    const Offset page_size_;
    Pages pages_;
    std::array<std::set<Offset>, 3> changed_;
    Offset hand_ = 0; // eviction goes round the file from here
};

} // namespace qcow2
