// The kinds of node. All that they hold lies in the pool, and none owns another.
#pragma once

#include <forward_list>

#include "servers/scratch/pages.h"

namespace scratch {

// A link's target or an attribute's value, in pieces that each fit a cell.
class Text {
public:
    Text(Pool& pool, std::string_view text) : pieces_(pool) {
        constexpr std::size_t piece_size = 495; // so that eight cells fill a page
        auto last = pieces_.before_begin();
        for (std::size_t at = 0; at < text.size(); at += piece_size) {
            last = pieces_.emplace_after(last, text.substr(at, piece_size), pool);
        }
    }

    [[nodiscard]] std::string joined() const {
        std::string text;
        for (const String& piece : pieces_) {
            text += piece;
        }
        return text;
    }

private:
    std::forward_list<String, Allocator<String>> pieces_;
};

struct Node : volume::Node {
    explicit Node(Pool& pool) : extended(pool) {}

    fs::Attributes attributes{};
    Map<String, Text> extended;
};

// The bytes behind its end are zeros, so growing it needs no work.
struct File : Node {
    explicit File(Pool& pool) : Node(pool), pages(pool) {}

    Pages pages;
};

// A name keeps its position for as long as it exists, and no other ever gets that.
struct Directory : Node {
    explicit Directory(Pool& pool) : Node(pool), names(pool), listing(pool) {}

    struct Entry {
        volume::Node* node;
        std::uint64_t position;
    };
    using Names = Map<String, Entry>;

    Names names;
    Map<std::uint64_t, Names::const_iterator> listing;
    std::uint64_t next_position = 0;
};

// A symbolic link, or a FIFO, socket or device, whose target is empty.
struct Special : Node {
    Special(Pool& pool, std::string_view target) : Node(pool), target(pool, target) {}

    Text target;
};

} // namespace scratch
