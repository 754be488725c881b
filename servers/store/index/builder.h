// Makes one segment in memory, and writes it at once.
#pragma once

#include "servers/store/index/record.h"
#include "servers/store/index/shelf.h"

namespace store {

class Builder {
public:
    explicit Builder(std::uint32_t leaves);

    // Records come in order. False if the segment is full.
    [[nodiscard]] bool add(const Record& record);
    [[nodiscard]] bool empty() const { return head_.records == 0; }
    [[nodiscard]] Result<Segment> write(Shelf& shelf, Room& room) &&;

private:
    [[nodiscard]] char* leaf(std::size_t index) const { return bytes_.get() + index * block_size; }
    void seal_leaf();

    std::uint32_t most_leaves_;
    std::unique_ptr<char[]> bytes_;
    SegmentHead head_;
    Summary summary_;
    std::vector<std::uint64_t> hashes_;
    Object directory_ = orphans; // the last that the filter got
};

} // namespace store
