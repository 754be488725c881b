// Recognises a file's contents by the `formats` of the servers' descriptions, which the host hands
// on as arguments. Judging a volume is left to its server.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "libfs/block/foreign.h"
#include "libfs/server/options.h"

namespace block {

struct Contents {
    std::string_view type;  // of the server that opens it; empty if none does
    std::string_view title; // of its format; empty if that is unknown
    std::string label;      // printable UTF-8
    fs::Offset size = 0;    // as the volume states it, or 0
    bool by_first_sector = false;
    const Foreign* foreign = nullptr; // if it has a title, but no type
};

class Signatures {
public:
    // The text of the arguments must outlive it.
    explicit Signatures(const fs::Options& options);

    // Of the bytes `file` of `device`, as far as that goes. It fails only if their
    // first sector can't be read: an unreadable mark that is further on counts as absent.
    [[nodiscard]] fs::Result<Contents> recognise(Device& device, fs::Extent file) const;

    // Of the first format that a server of this type opens.
    [[nodiscard]] std::string_view title_of(std::string_view type) const;

private:
    // "11=0002,0004" holds if one of those is at byte 11, and "14!0000" if that is not.
    struct Test {
        fs::Extent place;
        bool negated;
        std::string_view alternatives;
    };
    using Tests = std::vector<Test>;

    struct Label {
        fs::Extent place;
        Tests tests;
    };

    struct Size {
        fs::Extent count;
        fs::Extent unit;
    };

    struct Format {
        std::string_view type;
        std::string_view title;
        Tests tests;
        fs::Offset reach = 0; // where its last test ends
        std::vector<Label> labels;
        std::vector<Size> sizes;
    };

    class Sample;

    [[nodiscard]] static Tests parse_tests(std::string_view text);

    std::vector<Format> formats_; // by reach, since older marks can survive further on
};

} // namespace block
